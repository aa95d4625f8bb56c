"""Prepares pandas and Polars objects, whose own Arrow export loses or garbles some columns."""

import sys
from typing import Any

_INDEX_COLUMN = "index"


def prepare_stream(stream: Any, series_column: str | None = None) -> object:  # noqa: ANN401
    """Returns `stream` in a form whose Arrow export holds all of its data.

    If `series_column` is given, a pandas series keeps its index too, and its values get that name.
    """
    # An object of a library that has not been imported cannot exist.
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(stream, pandas.Series):
        if not (series_column and _has_index_data(stream)):
            return stream.astype(_get_period_dtype(stream.dtype) or stream.dtype)
        stream = stream.to_frame(series_column)
    if pandas and isinstance(stream, pandas.DataFrame):
        frame = _export_index(stream) if _has_index_data(stream) else stream.reset_index(drop=True)
        periods = {name: _get_period_dtype(dtype) for name, dtype in frame.dtypes.items()}
        casts = {name: dtype for name, dtype in periods.items() if dtype}
        return frame.astype(casts) if casts else frame
    if polars and isinstance(stream, polars.DataFrame | polars.LazyFrame | polars.Series):
        # Polars exports these types in ways that the Arrow C data interface does not define.
        casts = {polars.Null: polars.String, polars.Int128: polars.Decimal(38, 0)}
        if isinstance(stream, polars.Series):
            return stream.cast(casts.get(type(stream.dtype), stream.dtype))
        return stream.cast(casts)
    return stream


def _get_period_dtype(dtype: object) -> object | None:
    """The type of the categories of `dtype`, if they are periods: their export has no frequency."""
    categories = getattr(dtype, "categories", None)
    return categories.dtype if isinstance(categories, sys.modules["pandas"].PeriodIndex) else None


def _has_index_data(frame: Any) -> bool:  # noqa: ANN401
    """Unnamed integers are the row numbers of this frame, or of one that it was filtered from."""
    index = frame.index
    return index.names != [None] or (len(index) > 0 and index.dtype.kind not in "iu")


def _export_index(frame: Any) -> Any:  # noqa: ANN401
    """Returns `frame` with its index as the last columns. A range index would be metadata only."""
    frame, index = frame.reset_index(drop=True).rename(columns=str), frame.index
    for level, level_name in enumerate(index.names):
        values = index.get_level_values(level)
        name = _INDEX_COLUMN if level_name is None else str(level_name)
        # `set_index(drop=False)` leaves the same values in a column.
        if name in frame.columns and values.equals(sys.modules["pandas"].Index(frame[name])):
            continue
        while name in frame.columns:
            name = f"{name}_"
        frame[name] = values
    return frame
