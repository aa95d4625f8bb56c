"""The `skipstone` command, SQL included."""

import signal
import sys

from skipstone import _native


def main() -> None:
    # Python's own handler would wait for the command to end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.cli(["skipstone", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
