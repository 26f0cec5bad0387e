"""The user's own PTX."""

from __future__ import annotations

import _core

from ..pointer import Pointer

# A target's own version of PTX has most of its instructions. These came later. Each is known by some of its modifiers.
_LATER = {
    81: ("st async", "red async", "multimem", "fma oob", "cvt satfinite",
         "atom v2", "atom v4", "atom v8", "red v2", "red v4", "red v8"),
    82: ("wgmma sp", "mmio", "multimem acc::f32", "lop3 or", "lop3 and"),
    83: ("tensormap", "b128", "param::entry", "param::func"),
    84: ("b128 sys", "wgmma u8 s8", "mma e4m3", "mma e5m2"),
    85: ("sp::ordered_metadata",),
    86: ("bulk shared::cta global mbarrier::complete_tx::bytes", "fence acquire", "fence release", "mbarrier relaxed"),
    87: ("mma f16 e4m3", "mma f16 e5m2", "mma m16n8k16 e4m3", "mma m16n8k16 e5m2"),
}  # fmt: skip


def version_for(text: str) -> int:
    """The least version of PTX that has all the instructions in `text`. A higher one would need a newer driver."""
    version = 80 if _core.target_has("fp8") else 78
    for word in text.replace(";", " ").replace("{", " ").split():
        parts = ["tensormap"] if "tensormap" in word else word.split(".")  # whose fences acquire and release from 8.3
        for later, rows in _LATER.items() if "." in word else ():
            if any(all(part in parts for part in row.split()) for row in rows):
                version = max(version, later)
    return version


def inline_ptx(ptx_code: str, write_only_types: list = (), read_only_args: list = ()) -> object:
    """Emits the user's own PTX. {$w0}, {$w1}, ... are the results, and {$r0}, {$r1}, ... the operands. Several results
    make a tuple."""
    operands = [x._swizzled_address() if isinstance(x, Pointer) else x for x in read_only_args]
    names = [f"{{$w{i}}}" for i in range(len(write_only_types))] + [f"{{$r{i}}}" for i in range(len(operands))]
    text = ptx_code.replace("$", "$$")
    for number, name in enumerate(names):
        text = text.replace(name.replace("$", "$$"), f"${number}")
    if "{$$" in text:
        _core.fail("signature", f"this PTX can use only {', '.join(names) or 'registers of its own'}")
    results = _core.asm(text, *operands, result=write_only_types, ptx=version_for(text))
    return results[0] if len(write_only_types) == 1 else results
