"""Runs a problem through the C API, with NaN wherever a kernel has no business, and checks it against the reference."""

from ctypes import byref, c_int64, c_size_t

import libdirk
import numpy as np
from gemm.memory import Memory
from libdirk import TYPES, AttentionArgs, AttentionScale, AttentionTensor
from numerics import FORMATS, assert_rounded, from_bits, rounded, to_bits

from . import reference
from .problems import FUNCTION, make_data

SLACK = 5  # tokens that no sequence uses: before and after a packed batch, and past the lengths of a cache


class Placed:
    """A tensor of (sequence, head, token, element) on the device. `rows` has an index for each sequence's tokens."""

    def __init__(self, memory, kind, shape, layout, rows, values=None, is_packed=False):
        self.memory, self.kind, item = memory, kind, np.dtype(FORMATS[kind].item)
        order = {"tokens first": (0, 2, 1, 3), "awkward": (3, 0, 1, 2)}.get(layout, (0, 1, 2, 3))
        padding = {"padded": (0, 1, 3, 16), "awkward": (0, 0, 1, 0)}.get(layout, (0, 0, 0, 0))
        whole = np.add(shape, padding)[list(order)]
        places = np.arange(whole.prod()).reshape(whole).transpose(np.argsort(order))
        places = places[tuple(map(slice, shape))]
        self.places = [places[batch, :, token].transpose(1, 0, 2) for batch, token in rows]
        self.image = np.full(whole.prod() * item.itemsize, 0xFF, np.uint8).view(item)
        for place, each in zip(self.places, values or ()):
            self.image[place] = to_bits(each, kind)
        self.address = memory.hold(self.image, item)
        strides = [stride // places.itemsize for stride in places.strides]
        strides[0] *= not is_packed
        self.tensor = AttentionTensor(self.address, TYPES[kind], (c_int64 * 4)(*strides))

    def fetch(self, name):
        """Each sequence's values, having checked that nothing else was written."""
        found = self.memory.handle.download(self.address, self.image.size, self.image.dtype)
        values = [from_bits(found[place], self.kind) for place in self.places]
        for place in self.places:
            found[place] = self.image[place]
        assert np.array_equal(found, self.image), f"wrote outside the sequences of {name}"
        return values


class Trial:
    """Holds a problem on the device. Tests may change `args` before they run it."""

    def __init__(self, handle, problem, data=None, workspace=True):
        self.handle, self.problem, self.memory, self.has_workspace = handle, problem, Memory(handle), workspace
        self.data = data = data or make_data(problem)
        p = problem
        flags = {"CAUSAL": p.causal, "ALIGN_ENDS": p.align_ends, "UNORDERED": p.unordered}
        flags["BATCH_INVARIANT"] = p.batch_invariant
        self.args = args = AttentionArgs(sequences=len(p.queries), queries=max(p.queries), keys=max(p.keys))
        args.flags = sum(getattr(libdirk, f"ATTENTION_{name}") for name, is_set in flags.items() if is_set)
        for name in (
            "heads",
            "kv_heads",
            "head_size",
            "value_size",
            "window_before",
            "window_after",
            "scale",
            "soft_cap",
        ):
            setattr(args, name, getattr(p, name))
        self.lay_out_queries()
        self.lay_out_keys()
        self.placed = {}
        self.by_query("q", p.kind, p.head_size, data.q)
        self.by_key("k", p.head_size, data.k)
        if p.head_size == 576:
            args.v = args.k
        else:
            self.by_key("v", p.value_size, data.v)
        for name in ("q_scale", "k_scale", "v_scale"):
            if (scales := getattr(data, name)) is not None:
                setattr(args, name, AttentionScale(self.memory.hold(scales, "f4"), (c_int64 * 2)(scales.shape[1], 1)))
        if p.sinks:
            args.sinks = self.memory.hold(data.sinks, "f4")
        if p.function:
            args.function = FUNCTION.encode()
        if p.bias and data.bias.size:
            self.place_bias()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.memory.release()

    def pack(self, rooms):
        """Gives the starts on the device, the tensors' tokens, and each sequence's first."""
        starts = SLACK + np.cumsum([0, *rooms])
        return self.memory.hold(starts, "i4"), starts[-1] + SLACK, starts

    def lay_out_queries(self):
        p, args = self.problem, self.args
        self.query_extents = len(p.queries), args.queries
        self.query_rows = [(s, np.arange(n)) for s, n in enumerate(p.queries)]
        if p.packs_queries:
            args.queries = max(args.queries, 1)
            args.query_starts, args.packed_queries, starts = self.pack(p.queries)
            self.query_extents = 1, args.packed_queries
            self.query_rows = [(0, first + np.arange(n)) for first, n in zip(starts, p.queries)]

    def lay_out_keys(self):
        """`room_rows` has the tokens that belong to each sequence, whether or not they are in use."""
        p, args, sequences = self.problem, self.args, len(self.problem.keys)
        has_lengths = p.cache not in ("plain", "packed")
        args.keys = max(args.keys + SLACK * has_lengths, p.cache == "packed")
        args.key_lengths = self.memory.hold(p.keys, "i4") if has_lengths else None
        self.key_extents = sequences, args.keys
        self.room_rows = [(s, np.arange(args.keys)) for s in range(sequences)]
        if p.cache.startswith("packed"):
            rooms = [n + SLACK * has_lengths for n in p.keys]
            args.key_starts, args.packed_keys, starts = self.pack(rooms)
            self.key_extents = 1, args.packed_keys
            self.room_rows = [(0, first + np.arange(n)) for first, n in zip(starts, rooms)]
        self.key_rows = [(batch, tokens[:n]) for (batch, tokens), n in zip(self.room_rows, p.keys)]
        if p.cache == "paged":
            width, used = -(-args.keys // p.page_size), [-(-n // p.page_size) for n in p.keys]
            args.page_size, args.pages, args.page_table_stride = p.page_size, sum(used) + 2, width + 1
            table = np.full((sequences, width + 1), -7777)  # an entry that is not in use may be anything
            table[np.arange(width + 1) < np.c_[used]] = np.random.default_rng(p.seed).permutation(args.pages)[:-2]
            args.page_table, self.key_extents = self.memory.hold(table, "i4"), (args.pages, p.page_size)
            places = [divmod(np.arange(n), p.page_size) for n in p.keys]
            self.key_rows = [(pages[number], token) for pages, (number, token) in zip(table, places)]

    def place(self, name, kind, extents, heads, size, rows, values, is_packed):
        shape = extents[0], heads, extents[1], size
        self.placed[name] = Placed(self.memory, kind, shape, self.problem.layout, rows, values, is_packed)
        setattr(self.args, name, self.placed[name].tensor)

    def by_query(self, name, kind, size, values=None):
        p = self.problem
        self.place(name, kind, self.query_extents, p.heads, size, self.query_rows, values, p.packs_queries)

    def by_key(self, name, size, values=None):
        p, rows = self.problem, self.room_rows if values is None else self.key_rows
        self.place(name, p.cache_kind, self.key_extents, p.kv_heads, size, rows, values, p.cache.startswith("packed"))

    def place_bias(self):
        kind, bias = self.problem.bias, self.data.bias
        whole = np.full((*bias.shape[:3], self.args.keys), 1 if kind == "u8" else np.nan)
        whole[..., : bias.shape[3]] = bias
        strides = [0 if extent == 1 else stride // 8 for extent, stride in zip(whole.shape, whole.strides)]
        address = self.memory.hold(to_bits(whole, kind), FORMATS[kind].item)
        self.args.bias = AttentionTensor(address, TYPES[kind], (c_int64 * 4)(*strides[:3], 1))

    def call(self, name):
        library, size = self.handle.library, c_size_t()
        self.handle.check(getattr(library, f"{name}_workspace_size")(self.handle.pointer, self.args, byref(size)))
        if size.value and self.has_workspace:
            self.args.workspace = self.memory.hold(np.full(size.value, 0xFF, np.uint8), np.uint8)
            self.args.workspace_bytes = size.value
        self.handle.check(getattr(library, name)(self.handle.pointer, self.args, None))
        self.handle.synchronize()

    def forward(self):
        """Gives a dict with the lists `out` and `lse`."""
        p = self.problem
        self.by_query("out", p.out_kind, p.value_size)
        if p.lse:
            self.by_query("lse", "f32", 1)
        self.call("dirk_attention")
        return {name: self.placed[name].fetch(name) for name in ("out", "lse")[: 1 + p.lse]}

    def backward(self, out, lse):
        p = self.problem
        self.by_query("out", p.kind, p.value_size, out)
        self.by_query("lse", "f32", 1, lse)
        self.by_query("d_out", p.kind, p.value_size, self.data.d_out)
        if p.d_lse:
            self.by_query("d_lse", "f32", 1, self.data.d_lse)
        self.by_query("d_q", p.kind, p.head_size)
        self.by_key("d_k", p.head_size)
        self.by_key("d_v", p.value_size)
        self.args.d_sinks = self.memory.hold(np.full(p.heads, np.nan), "f4") if p.sinks else None
        self.call("dirk_attention_backward")
        results = {name: self.placed[name].fetch(name) for name in ("d_q", "d_k", "d_v")}
        if p.sinks:
            results["d_sinks"] = self.handle.download(self.args.d_sinks, p.heads, "f4").astype(float)
        return results


def check_forward(handle, problem, data=None, **options):
    """Gives the results, for tests that compare bits."""
    with Trial(handle, problem, data, **options) as trial:
        results = trial.forward()
    for sequence in range(len(problem.queries)):
        wanted, where = reference.forward(problem, trial.data, sequence), f" of sequence {sequence} of {problem}"
        assert_rounded(results["out"][sequence], problem.out_kind, wanted.out, wanted.out_error, name="out" + where)
        if problem.lse:
            is_empty = np.isneginf(wanted.lse)
            assert np.array_equal(np.isneginf(results["lse"][sequence]), is_empty), "lse" + where
            got, expected = (np.where(is_empty, 0, x) for x in (results["lse"][sequence], wanted.lse))
            assert_rounded(got, "f32", expected, wanted.lse_error, name="lse" + where)
    return results


def check_backward(handle, problem, data=None, **options):
    """The kernel gets the reference's own out and lse, rounded. Gives the results."""
    with Trial(handle, problem, data, **options) as trial:
        passes = [reference.forward(problem, trial.data, sequence) for sequence in range(len(problem.queries))]
        outs = [rounded(each.out, problem.kind) for each in passes]
        results = trial.backward(outs, [rounded(each.lse, "f32") for each in passes])
    wanted = [reference.backward(problem, trial.data, sequence, out) for sequence, out in enumerate(outs)]
    for sequence, gradients in enumerate(wanted):
        for name in ("d_q", "d_k", "d_v"):
            got, (expected, error) = results[name][sequence], gradients[name]
            where, used = f"{name} of sequence {sequence} of {problem}", expected.shape[1]
            assert_rounded(got[:, :used], problem.kind, expected, error, name=where)
            assert not got[:, used:].any(), f"{where} is not zero past the length"
    if problem.sinks:
        assert_rounded(results["d_sinks"], "f32", *np.sum([each["d_sinks"] for each in wanted], 0), name="d_sinks")
    return results
