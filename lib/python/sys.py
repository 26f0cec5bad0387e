"""The script's arguments, and its exit."""

import _sys

argv = _sys.arguments() or [""]
maxsize = (1 << 63) - 1


def exit(status: object = None) -> None:
    raise SystemExit(status)
