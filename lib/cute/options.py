"""The options of cute.compile. Most are hints: lines and assertions are always compiled, and the PTX is always kept."""

from __future__ import annotations

import _core

from .tuples import wrap


class Option:
    """Goes in the brackets of cute.compile[...], with a value or as the class itself."""

    word = ""  # in a string of options

    def __init__(self, value: object = True) -> None:
        self.value = value


class OptLevel(Option):
    """A hint of how hard to optimise."""

    word = "opt-level"


class GenerateLineInfo(Option):
    """A hint, since lines are always recorded."""

    word = "generate-line-info"


class EnableAssertions(Option):
    """A hint, since assertions are always compiled."""

    word = "enable-assertions"


class EnableTVMFFI(Option):
    """Makes the compiled function take its arguments by TVM-FFI's convention."""

    word = "enable-tvm-ffi"


class KeepPTX(Option):
    """A hint, since a compiled function always has its PTX."""

    word = "keep-ptx"


class KeepCUBIN(Option):
    """A hint. Dirk makes only PTX, which the driver assembles."""

    word = "keep-cubin"


class KeepSASS(Option):
    """A hint. Dirk makes only PTX, which the driver assembles."""

    word = "keep-sass"


class NvdisasmOptions(Option):
    """A hint, since Dirk never runs nvdisasm."""

    word = "nvdisasm-options"


class PtxasOptions(Option):
    """Flags for ptxas, which are refused unless they only say how hard it tries or what it reports."""

    word = "ptxas-options"


class DumpDir(Option):
    """Programs import it. It is refused, since a compiled function's `__ptx__` is all that there is to keep."""

    word = "dump-dir"


class GPUArch(Option):
    """The architecture, such as "sm_90a", which is refused unless it is the target."""

    word = "gpu-arch"


_KINDS = (OptLevel, GenerateLineInfo, EnableAssertions, EnableTVMFFI, KeepPTX, KeepCUBIN, KeepSASS, NvdisasmOptions)
_WORDS = [kind.word for kind in (*_KINDS, PtxasOptions, GPUArch)]
# These say how hard ptxas tries and what it reports. Any other could change a result. ptxas itself ignores
# -maxrregcount for a kernel whose block has a known size.
_PTXAS_HINTS = ("-O", "--opt-level", "-v", "--verbose", "-warn-", "--warn-on-", "-lineinfo", "--generate-line-info")
_PTXAS_HINTS += ("-maxrregcount", "--maxrregcount", "-regUsageLevel", "--register-usage-level")


def spell(options: object) -> str:
    """Options in brackets as a string."""
    words = []
    for given in wrap(options):
        option = given() if isinstance(given, type) and issubclass(given, Option) else given
        if not isinstance(option, Option):
            raise TypeError(f"{given!r} is not an option of cute.compile")
        if option.value is not False:
            words.append(f"--{option.word}" if option.value is True else f"--{option.word}='{option.value}'")
    return " ".join(words)


def _parse(text: str) -> list:
    """(word, [value, ...]) for each option. What is in quotes is a value, whatever it starts with."""
    options = []
    for i, part in enumerate(text.replace('"', "'").split("'")):
        for token in part.replace("=", " ").split():
            if not options or (i % 2 == 0 and token.startswith("--")):
                options.append((token.removeprefix("--"), []))
            else:
                options[-1][1].append(token)
    return options


def check_options(text: str) -> list:
    """Refuses any option that would have changed the program, and returns the words of the others."""
    options = _parse(text)
    for word, values in options:
        if word not in _WORDS:
            raise ValueError(f"cute.compile has no option --{word}; it takes --{', --'.join(_WORDS)}")
        if word == GPUArch.word and values != [_core.target()]:
            raise ValueError(f"the target is {_core.target()}, not {' '.join(values)}; choose it with --arch")
        for flag in values if word == PtxasOptions.word else ():
            if flag.startswith("-") and not flag.startswith(_PTXAS_HINTS):
                raise ValueError(f"the driver runs ptxas, and Dirk cannot give it {flag}")
    return [word for word, _ in options]
