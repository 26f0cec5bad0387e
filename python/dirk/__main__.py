"""python -m dirk SCRIPT: runs it with `import cutlass` meaning Dirk, and by flag with Dirk under PyTorch or Triton."""

import argparse
import os
import runpy
import sys

from . import _triton_flags, alias_cutlass
from ._errors import Error


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m dirk",
        usage="python -m dirk [FLAG...] SCRIPT [ARGUMENT...]\n       python -m dirk [FLAG...] -m MODULE [ARGUMENT...]",
        description="Runs it as python would, with `import cutlass` meaning Dirk. "
        "For run, check and the like, use the command `dirk`.",
        allow_abbrev=False,
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--torch", action="store_true", help="put Dirk under PyTorch's products and convolutions")
    _triton_flags.declare(parser.add_argument, "--")
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _alias_in_children() -> None:
    """multiprocessing gives a new interpreter this one's sys.path, and other launchers give it PYTHONPATH."""
    folder = os.path.join(os.path.dirname(__file__), "_children")
    sys.path.insert(1, folder)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))


def _run(words: list[str], is_module: bool) -> None:
    sys.argv = words
    if is_module:
        runpy.run_module(words[0], run_name="__main__", alter_sys=True)
        return
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(words[0]))
    runpy.run_path(words[0], run_name="__main__")


def main(arguments: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    words = options.words
    if not words:
        parser.error("name a script or a module")
    if not options.is_module and not os.path.exists(words[0]):
        parser.error(f"there is no file {words[0]!r}")
    try:
        run = _triton_flags.Run(options, "--")  # It stays on, for the script's threads and exit handlers.
        if options.torch:
            from .torch import enable

            enable()
    except Error as error:
        parser.error(str(error))
    alias_cutlass()
    _alias_in_children()
    try:
        _run(words, options.is_module)
    except SystemExit as leaving:
        if leaving.code:
            raise
    finally:
        has_failed, faults = run.report()
        for summary in faults.splitlines()[-1:]:  # Each fault has been printed or raised already.
            print(summary, file=sys.stderr)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
