"""printf, on the host and in kernels."""

import _core

from .control import range as run_time_range
from .layout import ComposedLayout, Layout, ScaledBasis, size
from .numeric import Boolean, Numeric
from .pointer import Pointer
from .tensor import Tensor
from .tuples import is_tuple, product_each
from .vector import TensorSSA

_CONVERSIONS = "diuxXocfFeEgGsp"
_MOST_UNROLLED, _MOST_ELEMENTS = 64, 65536  # of a tensor that printf shows


def _add_number(parts: list, format: str, number: object) -> None:
    parts.extend((format, number, ""))


def _add_items(parts: list, items: object, opening: str, separator: str, closing: str) -> None:
    parts[-1] += opening
    for i, item in enumerate(items):
        parts[-1] += separator if i else ""
        add_value(parts, item)
    parts[-1] += closing


def add_value(parts: list, value: object) -> None:
    """parts is a text, and then a format, a number and a text for each number."""
    if isinstance(value, Numeric):
        _add_number(
            parts, "%f" if value.is_float else "%d" if value.signed or isinstance(value, Boolean) else "%u", value
        )
    elif isinstance(value, (int, float)):
        parts[-1] += f"{value:f}" if isinstance(value, float) else str(int(value))
    elif is_tuple(value):
        _add_items(parts, value, "(", ",", ")")
    elif isinstance(value, Layout):
        _add_items(parts, (value.shape, value.stride), "", ":", "")
    elif isinstance(value, ScaledBasis):
        _add_items(parts, (value.value, *reversed(value.mode)), "", "@", "")
    elif isinstance(value, ComposedLayout):
        _add_items(parts, (value.inner, value.offset, value.outer), "", " o ", "")
    elif isinstance(value, Pointer):
        parts[-1] += "raw_ptr(0x"
        _add_number(parts, "%016x", 0 if value.space == "rmem" else value.address)  # registers have none
        parts[-1] += f": {value.dtype.ptx}, {value.space}, align<{min(value.alignment, 16)}>)"
    elif isinstance(value, Tensor):
        _add_heading(parts, value)
        _add_elements(parts, value)
    elif isinstance(value, TensorSSA):
        _add_items(parts, value.values, "[", ", ", "]")
    elif isinstance(value, str):
        _add_string(parts, value)
    else:
        parts[-1] += "_" if value is None else str(value)


def _flush(parts: list) -> None:
    _core.print(*parts)
    parts[:] = [""]


def _add_heading(parts: list, tensor: Tensor) -> None:
    _add_items(parts, (getattr(tensor.iterator, "origin", tensor.iterator), tensor.layout), "", " o ", "")


def _add_elements(parts: list, tensor: Tensor) -> None:
    """In the shape's own order. A few go into the same print, so that other threads' output cannot come between."""
    if not hasattr(tensor._start, "read"):  # wgmma's descriptors
        return
    count = size(tensor)
    parts[-1] += " = \n  ( "
    if _core.is_static(count) and (count <= _MOST_UNROLLED or tensor._start.space == "rmem"):
        _add_items(parts, [tensor[i] for i in range(count)], "", ", ", "")
    else:
        _flush(parts)
        for i in run_time_range(min(count, _MOST_ELEMENTS), unroll=1):
            element = [""]
            add_value(element, tensor[i])
            if i > 0:
                _core.print(", ")
            _core.print(*element)
        if count > _MOST_ELEMENTS:
            _core.print(", [...]")
    parts[-1] += " )"


def _c_format(number: Numeric, specification: str) -> str:
    """C's conversion for a Python format specification, such as %+08.3f for "+08.3f"."""
    kind = specification[-1] if specification[-1].isalpha() else ""
    flags = specification[: len(specification) - len(kind)]
    flags = {"<": "-" + flags[1:], ">": flags[1:], "-": flags[1:]}.get(flags[:1], flags)
    if not kind:
        kind = "d" if not number.is_float else "g" if "." in flags else "f"
    kinds = "eEfFgG" if number.is_float else "eEfFgGcdoxX"
    if kind not in kinds or flags.strip("-+ #0123456789.") or (kind == "o" and "#" in flags):
        _core.fail("signature", f"printf cannot show a run-time {type(number).__name__} as {specification!r}")
    return f"%{flags}{'u' if kind == 'd' and not number.signed else kind}"


def _add_field(parts: list, value: object, specification: str) -> None:
    """A run-time value that an f-string, or str.format, put in a string."""
    if isinstance(value, Numeric) and specification:
        _add_number(parts, _c_format(value, specification), value)
    else:
        add_value(parts, value)


def _add_string(parts: list, string: str) -> None:
    for piece in _core.split_fields(string):
        if isinstance(piece, str):
            parts[-1] += piece
        else:
            _add_field(parts, *piece)


def _next_field(format: str) -> tuple:
    """The text before the next {} or C conversion, that field, and the rest. The field is None at the end."""
    start = min([at for at in (format.find("{}"), format.find("%")) if at >= 0], default=-1)
    if start < 0:
        return format, None, ""
    end = start + 1
    while format[start] == "%" and end < len(format) and format[end] in "-+ #0123456789.lhz":
        end += 1
    if format[start] == "%" and (format[end : end + 1] or "?") not in _CONVERSIONS:
        return format[: start + 1], "", format[start + 1 + format.startswith("%%", start) :]
    return format[:start], format[start : end + 1].replace("l", "").replace("h", "").replace("z", ""), format[end + 1 :]


def printf(*arguments: object) -> None:
    """Prints a line at run time, filling each {} or C conversion. Without a format, it prints the values with commas
    between."""
    has_format = len(arguments) > 0 and isinstance(arguments[0], str)
    format, values = (
        (arguments[0], list(arguments[1:])) if has_format else (", ".join(["{}"] * len(arguments)), list(arguments))
    )
    parts = [""]
    for rest in _core.split_fields(format):
        if not isinstance(rest, str):
            _add_field(parts, *rest)
            continue
        while rest:
            text, field, rest = _next_field(rest)
            parts[-1] += text
            if field and not values:
                _core.fail("signature", f"this format has more fields than its {len(arguments) - 1} values")
            if field in ("{}", "%s", "%p"):
                add_value(parts, values.pop(0))
            elif field:
                _add_number(parts, field, values.pop(0))
    if values:
        _core.fail(
            "signature",
            f"this format has fewer fields than its {len(arguments) - 1} values; a field is {{}} or C's, like %.2f",
        )
    parts[-1] += "" if has_format and arguments[0].endswith("\n") else "\n"
    _core.print(*parts)


def _add_element(parts: list, value: object) -> None:
    """A space stands for the sign of a number that has none, so that columns line up."""
    if is_tuple(value):
        add_value(parts, value)
    else:
        _add_number(parts, "% f" if isinstance(value, float) or getattr(value, "is_float", False) else "% d", value)


def _add_block(parts: list, values: tuple, extents: tuple, indent: int) -> None:
    """The last mode is outermost, down to matrices, whose rows are the first mode."""
    parts[-1] += "["
    count = extents[0 if len(extents) <= 2 else -1]
    for i in range(count):
        parts[-1] += (",\n" + "\n" * (len(extents) > 2) + " " * (indent + 1)) * (i > 0)
        if len(extents) > 2:
            length = len(values) // count
            _add_block(parts, values[i * length : (i + 1) * length], extents[:-1], indent + 1)
            continue
        parts[-1] += "["
        for value in values[i::count]:
            _add_element(parts, value)
            parts[-1] += ", "
        parts[-1] += "]"
    parts[-1] += "]"


def print_tensor(tensor: object, verbose: bool = False) -> None:
    """Prints a tensor or vector at run time. With `verbose`, each element gets a line with its coordinate."""
    is_vector = isinstance(tensor, TensorSSA)
    values, extents, parts = (tensor if is_vector else tensor.load()).values, product_each(tensor.shape), ["tensor("]
    if is_vector:
        parts[-1] += str(tensor)
    else:
        _add_heading(parts, tensor)
    if verbose:
        parts[-1] += ", data= (\n"
        for i in range(len(values)):
            coord = _core.idx2crd(i, extents[::-1])[::-1]
            _add_items(parts, coord, "\t(", ",", ")=")
            _add_element(parts, values[_core.offset(_core.make_layout(extents), coord)])
            parts[-1] += "\n"
    else:
        parts[-1] += ", data=\n       "
        _add_block(parts, values, extents, 7)
    parts[-1] += ")\n"
    _core.print(*parts)


def pretty_str(value: object) -> str:
    """A value as CuTe prints it, with no spaces in tuples and `_` for None."""
    return f"({','.join(map(pretty_str, value))})" if is_tuple(value) else "_" if value is None else str(value)


def describe_atom(atom: object) -> str:
    """The layouts of a copy atom or an MMA atom, in the form that tutorials show."""
    sections = {}
    if hasattr(atom, "thr_layout_vmnk"):
        sections["Tiled MMA"] = {"Thr Layout VMNK": atom.thr_layout_vmnk, "Permutation MNK": atom.permutation_mnk}
    if hasattr(atom, "layout_tv_tiled"):
        sections["Tiled Copy"] = {"Tiler MN": atom.tiler_mn, "TV Layout tiled": atom.layout_tv_tiled}
    if hasattr(atom, "shape_mnk"):
        layouts = {f"TV Layout {operand}": atom.op.layouts[operand] for operand in "ABC"}
        sections["MMA Atom"] = {"ThrID": atom.thr_id, "Shape MNK": atom.shape_mnk, **layouts}
    elif hasattr(atom, "layout_src_tv"):
        layouts = {"ThrID": atom.thr_id, "TV Layout Src": atom.layout_src_tv, "TV Layout Dst": atom.layout_dst_tv}
        sections["Copy Atom"] = {**layouts, "Value type": atom.value_type.ptx}
    else:
        sections["Copy Atom"] = {"Box": atom.value_count, "Value type": atom.value_type.ptx}
    lines = [
        [title, *[f"  {name + ':':17}{pretty_str(value)}" for name, value in rows.items()]]
        for title, rows in sections.items()
    ]
    return "\n".join(["\n".join(section) for section in lines])
