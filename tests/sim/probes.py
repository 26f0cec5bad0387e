"""Small kernels whose outputs were recorded on an H100. To record them again: python3 -m sim.probes, from tests/."""

import hashlib
import multiprocessing
import re
import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from sim.harness import HERE, Device, Fault, kernel, to_bf16

RECORDING = HERE / "h100.npz"


class Probe(NamedTuple):
    """run(device) gives the output. With a bound, it may be off by bound * run(device, magnitudes=True); without one,
    it must match to the bit."""

    name: str
    run: Callable
    bound: float = 0


def noise(seed, count, dtype=np.uint32):
    """The same on every version of NumPy."""
    return np.frombuffer(hashlib.shake_128(seed.encode()).digest(count * np.dtype(dtype).itemsize), dtype).copy()


def expand(text):
    """Each line, with every choice of its <a|b> groups. $1 repeats the first choice."""
    for line in filter(None, map(str.strip, text.splitlines())):
        parts = re.split(r"<([^>]*)>", line)
        for choices in product(*(group.split("|") for group in parts[1::2])):
            spelled = "".join(fixed + choice for fixed, choice in zip(parts[::2], (*choices, ""), strict=True))
            yield re.sub(r"\$(\d)", lambda match, choices=choices: choices[int(match[1]) - 1], spelled)


SCALARS = re.sub(r"(?m)^#.*", "", (HERE.parents[1] / "src/cli/verify/scalars.txt").read_text())
THREADS = 1024
EDGES = [0, 1, 0.5, 1.5, 2.5, 3, 127.5, 240, 255.5, 448, 464, 465, 2049, 32767.5, 57344, 61440, 65504, 65520, 2**31]
EDGES += [2**32, 2**63, 2**64, 2**-9, 2**-10, 2**-14, 2**-24, 2**-25, 2**-126, 2**-127, 2**-149, 3.4e38, np.inf]


def width(name):
    if name in ("pred", "n"):
        return 32
    return (8 if name.startswith("e") else int(re.search(r"\d+", name)[0])) * (2 if name.endswith("x2") else 1)


def operand_values(name, seed):
    """A third each of edge cases, ordinary numbers and arbitrary bits."""
    bits, kind = noise(seed, THREADS, np.uint64), noise(seed + "kind", THREADS) % 3
    if name in ("pred", "n"):
        return bits % np.uint64(2 if name == "pred" else 72)
    if name.endswith("16x2"):
        return operand_values(name[:-2], seed) & np.uint64(0xFFFF) | operand_values(name[:-2], seed + "2") << np.uint64(
            16
        )
    if not re.match("b?f", name):
        edges = np.array(
            [(sign * 2**n + d) % 2**64 for n in (0, 7, 15, 31, 63) for d in (-1, 0) for sign in (1, -1)], "u8"
        )
        return np.choose(kind, [edges[bits % np.uint64(len(edges))], bits % np.uint64(300), bits])
    edges = np.array([*EDGES, *(-np.array(EDGES)), np.nan])
    reals = np.where(kind == 0, edges[bits % np.uint64(len(edges))], bits.view(np.int64) * 2.0**-57)
    with np.errstate(over="ignore"):
        encoded = (
            to_bf16(reals) if name == "bf16" else reals.astype(f"f{width(name) // 8}").view(f"u{width(name) // 8}")
        )
    return np.where(kind == 2, bits, encoded.astype(np.uint64))


def scalar(line, device, approximate=False, magnitudes=False):
    spelling, *names = line.split()
    last = [word for word in spelling.split(".") if re.fullmatch(r"(b?f|[bus])\d\d?(x2)?|e\dm\dx2|pred", word)][-1]
    types = [last if name in ("=", "memory", "divisor") else name for name in names]
    inputs, operands = np.zeros((THREADS, 5), np.uint64), []
    body = "mad.wide.u32 %in, %t, 40, %in; mad.wide.u32 %out, %t, 8, %out;\n"
    for i, name in enumerate(types):
        if name[0] in "-0123456789":
            operands.append(name)
            continue
        size = max(width(name), 16)
        register = f"%{ {16: 'h', 32: 'r', 64: 'd'}[size] }{i}"
        inputs[:, i] = operand_values(name, f"{name}{i}")
        if names[i] == "divisor":
            inputs[:, i] = np.where(inputs[:, i] << np.uint64(64 - size), inputs[:, i], 7)
        body += f"ld.global.b{size} {register}, [%in+{8 * i}]; " + f"setp.ne.b32 %p{i}, %r{i}, 0;\n" * (name == "pred")
        operands.append(f"[%in+{8 * i}]" if names[i] == "memory" else f"%p{i}" if name == "pred" else register)
    if approximate:
        inputs[:] = ((noise("approximate", inputs.size) % 3000 + 1).astype("f4") / 1000).view("u4").reshape(THREADS, 5)
    size = max(width(types[0]), 16)
    body += f"{spelling} {', '.join(operands)};\n" + "selp.b32 %r0, 1, 0, %p0;\n" * (types[0] == "pred")
    body += f"ld.global.b{size} {operands[0]}, [%in+8];\n" * ("memory" in names)
    body += f"st.global.b{size} [%out], {operands[0].replace('%p', '%r')};"
    out = device.put(np.zeros(THREADS, np.uint64))
    device.run(kernel(body), device.put(inputs), out, block=THREADS)
    result = out.get()
    if approximate:
        reals = result.astype("u4").view("f4")[:128]
        return np.maximum(abs(reals), 1) if magnitudes else reals
    if types[0] == "f64" or (re.match("abs|neg|cvt.f32.bf16", spelling) and "f" in types[0]):
        return without_payloads(result, types[0])
    return result


def without_payloads(bits, name):
    """PTX does not say which NaN these instructions give."""
    size = width(name.removesuffix("x2"))
    parts = bits.view(f"u{size // 8}").copy()
    infinity = {"f16": 0x7C00, "bf16": 0x7F80, "f32": 0xFF << 23, "f64": 0x7FF << 52}[name.removesuffix("x2")]
    top = parts.dtype.type(2 ** (size - 1) - 1)
    parts[parts & top > parts.dtype.type(infinity)] = top
    return parts


def matrix_bytes(name, seed, count, whole, magnitudes):
    """Elements of a type. Small whole numbers have exact products and sums, in any order."""
    if name[0] in "su" or name == "b1":
        return noise(seed, count, np.uint8)
    size = {"e": 1, "t": 4}.get(name[0]) or width(name) // 8
    draws = noise(seed, count // size, np.int32)
    reals = (draws % 7 - 3.0) if whole else draws * 2.0**-29
    reals = abs(reals) if magnitudes else reals
    if size == 1:
        halves = (reals / (256 if name == "e4m3" else 1)).astype("f2").view("u2")
        return (halves >> 8 & 0x80 | halves >> (7 if name == "e4m3" else 8) & 0x7F).astype(np.uint8)
    return (to_bf16(reals) if name == "bf16" else reals.astype(f"f{size}")).view(np.uint8)


def fragment(first, count, size=32):
    return "{" + ", ".join(f"%{'r' if size == 32 else 'd'}{first + i}" for i in range(count)) + "}"


def move_fragment(verb, base, first, count, threads, size=32):
    """Register i of thread t is word (first + i) * threads + t."""
    lines = [f"mad.wide.u32 %d31, %t, {size // 8}, {base};"]
    for i in range(first, first + count):
        place, register = f"[%d31+{i * threads * size // 8}]", fragment(i, 1, size)[1:-1]
        lines.append(f"{verb}.global.b{size} " + (f"{register}, {place};" if verb == "ld" else f"{place}, {register};"))
    return "\n".join(lines) + "\n"


def result_array(device, count, name):
    return device.put(np.zeros(count, np.uint8).view({"f16": "f2", "f32": "f4", "f64": "f8", "s32": "i4"}[name]))


def settled(result):
    """The sign of a zero sum is not promised."""
    return result.get() + result.dtype.type(0)


MMAS = """
m8n8k4.<row|col>.<row|col>.<f32.f16.f16.f32|f16.f16.f16.f16>
<m16n8k8|m16n8k16>.row.col.<f32.f16.f16.f32|f16.f16.f16.f16|f32.bf16.bf16.f32>
<m16n8k4|m16n8k8>.row.col.f32.tf32.tf32.f32
m16n8k32.row.col.f32.<e4m3|e5m2>.<e4m3|e5m2>.f32
<m8n8k4|m16n8k4|m16n8k8|m16n8k16>.row.col.f64.f64.f64.f64
<m8n8k16|m16n8k16|m16n8k32>.row.col<|.satfinite>.s32.<s8|u8>.<s8|u8>.s32
<m8n8k32|m16n8k32|m16n8k64>.row.col.s32.<s4|u4>.<s4|u4>.s32
<m8n8k128|m16n8k128|m16n8k256>.row.col.s32.b1.b1.s32.<and|xor>.popc
"""


def shape_and_types(spelling):
    shape = map(int, re.search(r"m(\d+)n(\d+)k(\d+)", spelling).groups())
    return *shape, re.findall(r"\.([a-z]{1,2}\d+|e\dm\d)(?=\.|$)", spelling)


def mma(spelling, whole, device, magnitudes=False):
    m, n, k, (d, a, b, _) = shape_and_types(spelling)
    size = max(width(a), 32)
    products = 4 if (k, a) == (4, "f16") else 1
    parts = [(d, products * m * n), (a, products * m * k), (b, products * k * n)]
    counts = [elements * width(name) // 32 // size for name, elements in parts]
    data = [matrix_bytes(t, f"mma{i}", e * width(t) // 8, whole, magnitudes) for i, (t, e) in enumerate(parts)]
    lists = [fragment(sum(counts[:i]), counts[i], size) for i in (0, 1, 2)]
    body = move_fragment("ld", "%in", 0, sum(counts), 32, size)
    body += f"mma.sync.aligned.{spelling} {', '.join(lists)}, {lists[0]};\n"
    out = result_array(device, len(data[0]), d)
    device.run(
        kernel(body + move_fragment("st", "%out", 0, counts[0], 32, size)), device.put(np.concatenate(data)), out
    )
    return settled(out)


def wmma(shape, layouts, a, d, device):
    m, n, k, _ = shape_and_types(shape)
    size = max(width(a), 32)
    counts = [8 if a == "f16" else e * width(a) // 32 // size for e in (m * k, k * n)] + [
        m * n * width(d) // 32 // size
    ]
    lists = [fragment(sum(counts[:i]), counts[i], size) for i in (0, 1, 2)]
    body = "".join(
        f"wmma.load.{role}.sync.aligned.{layout}.{shape}.global.{name} {lists[i]}, [%in+{8192 * i}], 48;\n"
        for i, (role, layout, name) in enumerate(zip("abc", [*layouts, "row"], (a, a, d), strict=True))
    )
    types = f"{d}.{d}" if a == "f16" else f"{d}.{a}.{a}.{d}"
    body += f"wmma.mma.sync.aligned.{'.'.join(layouts)}.{shape}.{types} {lists[2]}, {', '.join(lists)};\n"
    body += f"wmma.store.d.sync.aligned.{layouts[1]}.{shape}.global.{d} [%out], {lists[2]}, 32;"
    data = np.concatenate([matrix_bytes(name, f"wmma{i}", 8192, True, False) for i, name in enumerate((a, a, d))])
    out = result_array(device, 8192, d)
    device.run(kernel(body), device.put(data), out)
    return settled(out)


def shared_copy(verb, base, count, threads=128):
    """Moves count bytes between the start of shared memory and base."""
    words, there, here = fragment(150, 4), "[%d30]", "[%r155]"
    load, store = (f"global.v4.b32 {words}, {there}", f"shared.v4.b32 {here}, {words}")
    if verb == "dump":
        load, store = (f"shared.v4.b32 {words}, {here}", f"global.v4.b32 {there}, {words}")
    return f"""{{ mul.lo.u32 %r154, %t, 16;
AGAIN: add.u32 %r155, %r154, %s; mad.wide.u32 %d30, %r154, 1, {base}; ld.{load}; st.{store};
add.u32 %r154, %r154, {16 * threads}; setp.lt.u32 %p7, %r154, {count}; @%p7 bra AGAIN; }}
fence.proxy.async; bar.sync 0;
"""


def wgmma(
    spelling, device, whole=True, magnitudes=False, swizzle=128, majors="KK", start=0, base=0, signs="1, 1", keep=1
):
    """majors: of A and B, each K or M(N); R takes A from registers."""
    _, n, _, (d, a, b) = shape_and_types(spelling)
    count, half = n * width(d) // 64, 24576 if n > 64 else 8192
    parts = [(d, 512 * count), (a, 2048), (a, half), (b, 2 * half)]
    data = [matrix_bytes(name, f"wgmma{i}", size, whole, magnitudes) for i, (name, size) in enumerate(parts)]
    body = move_fragment("ld", "%in", 0, count + 4, 128) + f"add.u64 %in, %in, {512 * count + 2048};\n"
    body += shared_copy("fill", "%in", 3 * half)
    for i, major in enumerate(majors):
        atom = 8 * (swizzle or 16)
        leading, stride = (2 * atom, atom) if major == "M" and swizzle else (128, max(atom, 256))
        fields = leading << 12 | stride << 28 | base << 49 | {0: 0, 128: 1, 64: 2, 32: 3}[swizzle] << 62
        body += f"add.u32 %r140, %s, {i * half + start}; bfe.u32 %r140, %r140, 4, 14; cvt.u64.u32 %d{i}, %r140;"
        body += f"or.b64 %d{i}, %d{i}, {fields:#x};\n"
    left = fragment(count, 4) if majors[0] == "R" else "%d0"
    flags = "" if d == "s32" else f", {signs}"
    flags += "".join(f", {int(major == 'M')}" for major in majors if major != "R" and width(a) == 16)
    body += f"""setp.ne.b32 %p0, {keep}, 0; wgmma.fence.sync.aligned;
wgmma.mma_async.sync.aligned.{spelling} {fragment(0, count)}, {left}, %d1, %p0{flags};
wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
"""
    out = result_array(device, 512 * count, d)
    ptx = kernel(body + move_fragment("st", "%out", 0, count, 128))
    device.run(ptx, device.put(np.concatenate(data)), out, block=128, shared=3 * half)
    return settled(out)


def matrices(spelling, device):
    registers = fragment(0, int(re.search(r"\.x(\d)", spelling)[1]))
    body = move_fragment("ld", "%in", 0, 4, 32) + "add.u64 %in, %in, 512;\n" + shared_copy("fill", "%in", 2048, 32)
    body += "mul.lo.u32 %r9, %t, 37; and.b32 %r9, %r9, 127; mad.lo.u32 %r9, %r9, 16, %s;\n"
    body += f"{spelling} {registers}, [%r9];" if spelling[0] == "l" else f"{spelling} [%r9], {registers};"
    body += move_fragment("st", "%out", 0, 4, 32) + "add.u64 %out, %out, 512; bar.sync 0;\n"
    out = device.empty(2560, np.uint8)
    device.run(kernel(body + shared_copy("dump", "%out", 2048, 32)), device.put(noise("m", 640)), out, shared=2048)
    return out.get()


TILE = 8192


def tma(verb, element, shape, box, corner, swizzle, device, at=0, cluster=0, walks=(), offsets=(), window=1):
    """Both the tile and the tensor, whose rows have a margin, start as noise and are returned. With walks, the copy is
    im2col. With a window, the map's rows overlap: each is that many of the tensor's."""
    size, padded = width(element) // 8, (*shape[:-1], shape[-1] // 16 * 16 + 16)
    whole = verb not in ("load", "store")
    source = partial(matrix_bytes, element if whole else "u8", whole=True, magnitudes=False)
    tensor = device.put(source("tensor", int(np.prod(padded)) * size).view(f"u{size}").reshape(padded))
    if window > 1:
        shape = (*shape[:-2], shape[-2] - window + 1, shape[-1] + (window - 1) * padded[-1])
    mode = f"{len(shape)}d" + (".im2col" if verb == "load" else ".im2col_no_offs") * bool(walks)
    taps = f", {{{', '.join(map(str, offsets[::-1]))}}}" * bool(offsets)
    where = f"[%map0, {{{', '.join(map(str, corner[::-1]))}}}]"
    body = f"setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [%s+{TILE}], 1;\n" + shared_copy("fill", "%in", TILE)
    if verb == "load":
        multicast = (".multicast::cluster", f", {2**cluster - 1}") if cluster else ("", "")
        body += f"""barrier.cluster.arrive; barrier.cluster.wait;
@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [%s+{TILE}], {int(np.prod(box)) * size}; setp.eq.and.u32 %p1, %b, 0, %p0;
@%p1 cp.async.bulk.tensor.{mode}.shared::cluster.global.mbarrier::complete_tx::bytes{multicast[0]}
    [%s+{at}], {where}, [%s+{TILE}]{taps}{multicast[1]};
WAIT: mbarrier.try_wait.parity.shared.b64 %p2, [%s+{TILE}], 0; @!%p2 bra WAIT;
barrier.cluster.arrive; barrier.cluster.wait; mad.wide.u32 %out, %b, {TILE}, %out;
"""
    else:
        name, operation = ("cp.reduce", f".{verb}") if whole else ("cp", "")
        body += f"""@%p0 {name}.async.bulk.tensor.{mode}.global.shared::cta{operation}.bulk_group
    {where}, [%s+{at}];
cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
"""
    out = device.empty(TILE * (cluster or 1), np.uint8)
    arguments = device.put(source("tile", TILE)), out, device.map(tensor, element, box, swizzle, shape, walks)
    ptx = kernel(body + shared_copy("dump", "%out", TILE), maps=1)
    device.run(ptx, *arguments, block=128, grid=cluster or 1, cluster=cluster, shared=TILE + 8)
    return np.concatenate([out.get(), tensor.get().view(np.uint8).ravel()])


# Each runs in a cluster of two blocks of 128 threads. %r1 and %d1 are the thread's 16 bytes of shared and global
# memory, %r2 and %r3 are the other block's shared memory and mbarrier, and %p0 picks one thread.
COPIES = """
cp.async.ca.shared.global [%r1], [%d1+4096], <4|8|16>; cp.async.wait_all;
rem.u32 %r9, %t, 17; cp.async.cg.shared.global [%r1], [%d1+4096], 16, %r9; cp.async.wait_all;
setp.lt.u32 %p1, %t, 50; cp.async.ca.shared.global [%r1], [%d1+4096], 8, %p1; cp.async.wait_all;
@%p0 cp.async.bulk.shared::cluster.global.SIGNAL [%s+48], [%in+4112], 2048, [%s+8192]; WAIT
@%p0 cp.async.bulk.shared::cluster.shared::cta.SIGNAL [%r2+16], [%s+4128], 2048, [%r3]; WAIT
@%p0 cp.reduce.async.bulk.shared::cluster.shared::cta.SIGNAL.<add|min|xor>.TYPE32 [%r2], [%s+4096], 2048, [%r3]; WAIT
mad.lo.u32 %r9, %t, 16, %r2; st.async.shared::cluster.SIGNAL.v4.b32 [%r9], {%t, %b, %t, %t}, [%r3]; WAIT
@%p0 cp.async.bulk.global.shared::cta.bulk_group [%d2], [%s+32], 1008; DRAIN
@%p0 cp.reduce.async.bulk.global.shared::cta.bulk_group.<add.noftz.f16|add.f32|max.s32|and.b64> [%d2], [%s], 512; DRAIN
LOAD add.cc.u32 %r10, %r10, %r11; addc.cc.u32 %r11, %r12, %r13; addc.u32 %r12, %r12, 0; STORE
LOAD sub.cc.u32 %r10, %r10, %r11; subc.cc.u32 %r11, %r12, %r13; subc.u32 %r12, %r12, 0; STORE
LOAD mad.lo.cc.u32 %r10, %r10, %r11, %r12; madc.hi.cc.u32 %r11, %r11, %r12, %r13; addc.u32 %r12, 0, 0; STORE
"""
MACROS = {
    "SIGNAL": "mbarrier::complete_tx::bytes",
    "xor.TYPE32": "xor.b32",
    "TYPE32": "u32",
    "WAIT": """@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [%s+8192], 2048;
        W: mbarrier.try_wait.parity.acquire.cluster.shared.b64 %p2, [%s+8192], 0; @!%p2 bra W;""",
    "DRAIN": "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;",
    "LOAD": f"ld.shared.v4.b32 {fragment(10, 4)}, [%r1];",
    "STORE": f"st.shared.v4.b32 [%r1], {fragment(10, 4)};",
}


def copy(line, device):
    for name, text in MACROS.items():
        line = line.replace(name, text)
    body = f"""setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [%s+{TILE}], 1; {shared_copy("fill", "%in", TILE)}
mad.lo.u32 %r1, %t, 16, %s; mad.wide.u32 %d1, %t, 16, %in; xor.b32 %r2, %b, 1; mapa.shared::cluster.u32 %r2, %s, %r2;
add.u32 %r3, %r2, {TILE}; mad.wide.u32 %out, %b, {2 * TILE}, %out; add.u64 %d2, %out, {TILE};
barrier.cluster.arrive; barrier.cluster.wait; {line} barrier.cluster.arrive; barrier.cluster.wait;
{shared_copy("dump", "%out", TILE)}"""
    element = "f16" if "f16" in line else "f32" if "f32" in line else "u8"
    source, out = (device.put(matrix_bytes(element, seed, 4 * TILE, False, False)) for seed in ("source", "out"))
    device.run(kernel(body), source, out, block=128, grid=2, cluster=2, shared=TILE + 8)
    return out.get()


def scalar_probes():
    for line in expand(SCALARS):
        if re.search(r"\.(approx|full)\.", line):
            yield Probe(line, partial(scalar, line, approximate=True), 2**-16 if "tanh" in line else 2**-20)
        else:
            yield Probe(line, partial(scalar, line))


def mma_bound(spelling):
    d, a, *_ = shape_and_types(spelling)[3]
    return 2**-10 if d == "f16" or (a[0] == "e" and spelling.startswith("m64")) else 2**-20


def mma_probes():
    for spelling in expand(MMAS):
        yield Probe(f"mma.{spelling}", partial(mma, spelling, "f64" not in spelling))
        if not re.search("s32|f64", spelling):
            yield Probe(f"mma.{spelling} on reals", partial(mma, spelling, False), mma_bound(spelling))
    shapes = [*product(("m16n16k16", "m8n32k16", "m32n8k16"), ("f16 f16", "f16 f32", "bf16 f32", "s8 s32", "u8 s32"))]
    for (shape, types), layouts in product(
        [*shapes, ("m16n16k8", "tf32 f32"), ("m8n8k4", "f64 f64")], ("row col", "col row")
    ):
        yield Probe(f"wmma {shape} {layouts} {types}", partial(wmma, shape, layouts.split(), *types.split()))
    for spelling in expand("<ld|st>matrix.sync.aligned.m8n8.<x1|x2|x4><|.trans>.shared.b16"):
        yield Probe(spelling, partial(matrices, spelling))


WGMMA_TYPES = """
k16.<f32.f16.f16|f16.f16.f16|f32.bf16.bf16>
k8.f32.tf32.tf32
k32.<f32|f16>.<e4m3|e5m2>.<e4m3|e5m2>
k32<|.satfinite>.s32.<s8|u8>.<s8|u8>
k256.s32.b1.b1.and.popc
"""


def wgmma_probes():
    def probe(spelling, bound=0, **options):
        words = "".join(f" {key}={value}" for key, value in options.items())
        return Probe(f"wgmma.{spelling}{words}", partial(wgmma, spelling, **options), bound)

    for types in expand(WGMMA_TYPES):
        for n in range(8, 257, 8):
            if "s32" not in types or n <= 32 or n % 16 == 0:
                yield probe(f"m64n{n}{types}")
        for swizzle, majors in product((0, 32, 64, 128), ("KK", "RK")):
            yield probe(f"m64n32{types}", swizzle=swizzle, majors=majors)
        if "s32" not in types:
            yield probe(f"m64n8{types}", mma_bound(f"m64n8{types}"), whole=False)
    for n, swizzle, majors in product((8, 72, 256), (0, 32, 64, 128), ("MM", "KM", "MK", "RM")):
        yield probe(f"m64n{n}k16.f32.bf16.bf16", swizzle=swizzle, majors=majors)
    for swizzle, majors, (start, base) in product((32, 64, 128), ("KK", "MM"), ((32, 0), (96, 0), (384, 0), (384, 3))):
        yield probe("m64n72k16.f32.f16.f16", swizzle=swizzle, majors=majors, start=start, base=base)
    for signs, keep in product(("1, -1", "-1, 1", "-1, -1"), (0, 1)):
        yield probe("m64n16k16.f32.f16.f16", signs=signs, keep=keep)


def tma_probes():
    def probe(*arguments, **options):
        return Probe(f"tma {' '.join(map(str, (*arguments, *options.items())))}", partial(tma, *arguments, **options))

    for verb in ("load", "store"):
        for rank in range(1, 6):
            yield probe(verb, "u16", (3, 4, 3, 5, 43)[-rank:], (2, 3, 2, 4, 16)[-rank:], (2, 0, 1, 2, 32)[-rank:], 0)
        for swizzle, row, at in product((32, 64, 128), (16, 32, 64, 128), (0, 384)):
            if row <= swizzle:
                yield probe(verb, "f16", (30, 77), (20, row // 2), (13, 24), swizzle, at=at)
        for element in ("u8", "s32", "f32", "f64", "bf16", "tf32"):
            yield probe(verb, element, (9, 27), (8, 16), (3, 16), 0)
    for line in expand(COPIES):
        yield Probe(line, partial(copy, line))
    yield probe("load", "f16", (30, 77), (16, 64), (-5, -8), 128)
    yield probe("load", "f16", (30, 77), (16, 64), (40, 80), 128)
    yield probe("load", "f16", (30, 77), (16, 64), (20, 16), 128, cluster=4)
    for verb, element in [
        *product(("add",), ("f16", "bf16", "f32", "s32")),
        *product(("min", "max", "xor", "inc"), ("u32",)),
    ]:
        yield probe(verb, element, (9, 32), (8, 16), (3, 24), 0)
    yield probe("add", "f16", (9, 27), (8, 16), (3, 16), 0)


def im2col_probes():
    def probe(shape, walks, corner, offsets=(), box=(40, 16), swizzle=0, element="u16", **options):
        arguments = ("load" if offsets else "store", element, shape, box, corner, swizzle)
        options.update(walks=walks, offsets=offsets)
        return Probe(f"im2col {arguments} {options}", partial(tma, *arguments, **options))

    # Padding before and after, none, too much, and corners inside the tensor; steps that do and do not fill a walk.
    choices = [(0, 0, 1), (-1, -1, 1), (-2, 0, 2), (0, -2, 1), (-3, -2, 3), (1, 2, 1), (-1, 1, 8), (2, -1, 2)]
    for (rank, turn), first in product(((1, 1), (2, 1), (2, 3), (3, 1), (3, 3)), range(len(choices))):
        shape, walks = (4, *(4, 5, 7)[-rank:], 43), [choices[(first + turn * i) % len(choices)] for i in range(rank)]
        lasts = [range(low, extent + up, step)[-1] for extent, (low, up, step) in zip(shape[1:], walks, strict=False)]
        yield probe(shape, walks, (0, *[walk[0] for walk in walks], 0), (0,) * rank)
        yield probe(shape, walks, (1, *lasts, 32), (3, 2, 1)[-rank:])
        yield probe(shape, walks, (3, *lasts[:-1], walks[-1][0], 16), (1, 0, turn)[-rank:])
    image, same = (3, 5, 7, 77), [(-1, -1, 1)] * 2
    for swizzle, at in product((32, 64, 128), (0, 384)):
        yield probe(image, same, (0, 2, 3, 24), (2, 1), (50, swizzle // 2), swizzle, at=at)
    for element in ("u8", "f16", "bf16", "f32", "tf32", "f64"):
        yield probe(image, same, (1, 0, -1, 16), (1, 2), element=element)
    yield probe(image, same, (0, 1, 1, 8), (0, 2), (64, 64), 128, cluster=2)
    yield probe(image, same, (2, 1, 1, 8), (2, 0), (64, 64), 128, cluster=4)
    yield probe((9, 5, 7, 8), same, (0, -1, -1, 0), (1, 1), (500, 8))
    for images, channel in ((3, 0), (900, 0), (0, 80), (0, 1024), (-1, -8)):
        yield probe(image, same, (images, 0, 0, channel), (1, 1))
    yield probe((2, 5, 7, 3), same, (0, 0, 0, 0), (1, 1), (64, 64), 128)  # a box larger than the tensor
    yield probe((2, 5, 9, 12), [(-1, -1, 2), (0, 0, 1)], (0, 1, 2, 0), (2, 0), (40, 32), 64, window=2)
    yield probe((2, 5, 9, 12), [(-1, -1, 1), (0, 0, 1)], (0, 1, 2, 0), (2, 0), (40, 64), 128, window=4)
    for rank, corner in ((1, 1000), (2, 128), (3, 16)):
        walks, offsets = [(-corner, 1 - corner, 1)] * rank, (corner + 1,) * rank
        yield probe((4, *(4, 5, 7)[-rank:], 43), walks, (0, *(-corner,) * rank, 0), offsets)
    yield probe((2, 3, 40, 7, 16), [(0, 0, 1), (-16, 15, 1), (0, 0, 1)], (0, 0, -16, 0, 0), (0, 31, 0))
    for rank in (1, 2, 3):
        yield probe((4, *(4, 5, 7)[-rank:], 40), [(0, 0, 1)] * rank, (3, *(3, 2, 1)[-rank:], 32))
    yield probe((4, 5, 7, 40), [(-1, -1, 2)] * 2, (0, 0, 0, 0), (0, 0))  # a start between two steps
    yield probe((4, 5, 7, 40), [(1, 0, 2)] * 2, (0, 1, 3, 0))
    yield probe((4, 5, 7, 40), [(0, 0, 2)] * 2, (0, 2, 2, 0))
    yield probe((4, 5, 7, 40), [(0, -1, 1), (1, -1, 1)], (0, 1, 3, 0))


FAMILIES = {
    "scalar": scalar_probes,
    "mma": mma_probes,
    "wgmma": wgmma_probes,
    "tma": tma_probes,
    "im2col": im2col_probes,
}


def digest(output):
    return hashlib.sha256(output.tobytes()).hexdigest()[:16]


def run_share(share):
    """A fault ruins a GPU's context, so each share has a process of its own."""
    family, first = share
    outputs = {}
    with Device("gpu") as device:
        for probe in list(FAMILIES[family]())[first::6]:
            try:
                outputs[probe.name] = probe.run(device), probe.bound
            except Fault as fault:
                print(f"{probe.name}: {fault}", file=sys.stderr)
    return outputs


def record():
    with multiprocessing.Pool(12, maxtasksperchild=1) as pool:
        outputs = {k: v for share in pool.map(run_share, product(FAMILIES, range(6)), 1) for k, v in share.items()}
    digests = "\n".join(f"{digest(output)} {name}" for name, (output, bound) in sorted(outputs.items()) if not bound)
    bounded = {name: output for name, (output, bound) in outputs.items() if bound}
    np.savez_compressed(RECORDING, digests=np.frombuffer(digests.encode(), np.uint8), **bounded)
    return outputs


if __name__ == "__main__":
    record()
