"""The exceptions, sorted by what the caller does next."""


class Error(Exception):
    """Anything that Skipstone raises."""


class QueryError(Error, ValueError):
    """The query is wrong: a name, a type, or its syntax."""


class InputError(Error, ValueError):
    """A file, some rows or an option cannot be used as given. No table was changed."""


class TableNotFoundError(Error, LookupError):
    """The database has no table of this name."""


class TableExistsError(Error):
    """Loading would overwrite a table."""


class ConflictError(Error):
    """A table would be replaced with rows from a superseded version of itself. It is unchanged."""


class StorageError(Error, OSError):
    """The table's files cannot be read or written."""


class CorruptError(StorageError):
    """Stored bytes are damaged."""
