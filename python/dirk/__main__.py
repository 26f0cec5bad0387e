"""python -m dirk SCRIPT: runs a script with `import cutlass` meaning Dirk."""

import os
import runpy
import sys

from . import alias_cutlass

_USAGE = """\
usage: python -m dirk SCRIPT [ARGUMENT...]
       python -m dirk -m MODULE [ARGUMENT...]
Runs it as python would, with `import cutlass` meaning Dirk. For run, check and the like, use the command `dirk`."""


def main(words: list[str]) -> int:
    if words[:1] in (["-h"], ["--help"]):
        print(_USAGE)
        return 0
    is_module = words[:1] == ["-m"]
    words = words[is_module:]
    if not words or words[0].startswith("-"):
        print(_USAGE, file=sys.stderr)
        return 2
    if not is_module and not os.path.exists(words[0]):
        print(f"python -m dirk: there is no file {words[0]!r}\n{_USAGE}", file=sys.stderr)
        return 2
    alias_cutlass()
    sys.argv = words
    if is_module:
        runpy.run_module(words[0], run_name="__main__", alter_sys=True)
        return 0
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(words[0]))
    runpy.run_path(words[0], run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
