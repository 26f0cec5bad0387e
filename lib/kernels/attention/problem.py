"""The run-time side of a problem: its sizes and tensors, and the place of each sequence in them."""

from __future__ import annotations

from dirk import Float32, Float64, Int32, Int64, Numeric, Uint32, cute

from ..common.calls import argument
from ..common.elements import ELEMENTS
from ..common.memory import pointer
from .form import Form

ALIGNMENT = 16  # bytes
VECTOR_TENSORS = ("q", "k", "v", "out", "d_out", "d_q", "d_k", "d_v")
OTHER_TENSORS = ("lse", "d_lse", "bias", "sinks", "d_sinks", "q_scale", "k_scale", "v_scale")


class HeadTensor:
    """A tensor of (sequence, head, token, element), as bind_attention_tensor binds it. A packed one has one sequence,
    and a paged one has its pages in that mode. A mode of one item has the stride 0.

    With `has_vectors`, its rows are contiguous and aligned. An empty tensor's address is 0."""

    def __init__(self, name: str, dtype: type, has_vectors: bool = False) -> None:
        self.dtype = dtype
        self.alignment = ALIGNMENT if has_vectors else dtype.bytes
        self.data = argument(Int64, f"{name}_data", self.alignment)
        self.extents = [argument(Int32, f"{name}_extent{mode}") for mode in range(4)]
        self.strides = [argument(Int64, f"{name}_stride{mode}", self.alignment // dtype.bytes) for mode in range(3)]
        self.strides.append(1 if has_vectors else argument(Int64, f"{name}_stride3"))

    def at(self, sequence: Int32, head: Int32, token: Int32 = 0, element: Int32 = 0) -> cute.Pointer:
        offset = sum([Int64(index) * stride for index, stride in zip((sequence, head, token, element), self.strides)])
        return pointer(self.dtype, self.data + offset * self.dtype.bytes)

    def load(self, *coordinate: Int32) -> Numeric:
        return self.at(*coordinate).load()


class Problem:
    """Make it in the host function. Each tensor of the Form is an attribute, which is None if the problem lacks it."""

    def __init__(self, form: Form) -> None:
        self.form = form
        self.sequences, self.heads, self.kv_heads, self.queries, self.keys = [
            argument(Int32, name) for name in ("sequences", "heads", "kv_heads", "queries", "keys")
        ]
        self.group = self.heads // self.kv_heads  # the heads that share a KV head
        self.window_before = argument(Int32, "window_before") if form.limits_before else None
        self.window_after = argument(Int32, "window_after") if form.limits_after else None
        self.scale = Float32(argument(Float64, "scale"))
        self.soft_cap = Float32(argument(Float64, "soft_cap")) if form.has_soft_cap else None
        self.function_data = argument(Int64, "function_data") if form.has_function_data else Int64(0)
        for name in VECTOR_TENSORS + OTHER_TENSORS:
            element = ELEMENTS.get(getattr(form, name))
            setattr(self, name, HeadTensor(name, element.dtype, name in VECTOR_TENSORS) if element else None)
        for name in ("query_starts", "key_starts", "key_lengths", "page_table"):
            setattr(self, name, pointer(Int32, argument(Int64, name)) if getattr(form, f"has_{name}") else None)
        if form.has_page_table:
            self.page_size = argument(Int32, "page_size", 16)
            self.page_table_stride = argument(Int32, "page_table_stride")

    def kv_head_of(self, head: Int32) -> Int32:
        return Int32(Uint32(head) // Uint32(self.group))


def _packed_span(starts: cute.Pointer, index: Int32, tokens: Int32, most: Int32) -> tuple:
    first, end = [min(max(x, 0), tokens) for x in (starts + index).read((0, 1))]
    return first, min(max(end - first, 0), most)


class Sequence:
    """One sequence of the batch. Making it reads its lengths, so it must follow griddepcontrol_wait. Lengths and pages
    that are out of range are clamped, so that no kernel leaves its tensors.

    Its query i is q[query_batch, head, first_query + i], and likewise in out, lse and their gradients. Unless there
    are pages, its key j is k[key_batch, kv_head, first_key + j]."""

    def __init__(self, problem: Problem, index: Int32) -> None:
        form = problem.form
        self.problem = problem
        self.index = index
        self.query_batch, self.first_query, self.queries = index, 0, problem.queries
        self.key_batch, self.first_key, self.keys = index, 0, problem.keys
        if form.has_query_starts:
            self.query_batch = 0
            self.first_query, self.queries = _packed_span(
                problem.query_starts, index, problem.q.extents[2], problem.queries
            )
        if form.has_key_starts:
            self.key_batch = 0
            self.first_key, self.keys = _packed_span(problem.key_starts, index, problem.k.extents[2], problem.keys)
        self.key_room = self.keys  # the tokens of k that belong to this sequence, whether or not they are in use
        if form.has_key_lengths:
            self.keys = min(max((problem.key_lengths + index).load(), 0), self.keys)

    def query_at(self, tensor: HeadTensor, head: Int32, query: Int32, element: Int32 = 0) -> cute.Pointer:
        """Of q, out, lse or one of their gradients."""
        return tensor.at(self.query_batch, head, self.first_query + query, element)

    def key_at(self, tensor: HeadTensor, kv_head: Int32, key: Int32, element: Int32 = 0) -> cute.Pointer:
        """Of k, v or one of their gradients. With pages, the key must be below the problem's `keys`."""
        if not self.problem.form.has_page_table:
            return tensor.at(self.key_batch, kv_head, self.first_key + key, element)
        size = Uint32(self.problem.page_size)
        return tensor.at(self.page(Int32(Uint32(key) // size)), kv_head, Int32(Uint32(key) % size), element)

    def page(self, number: Int32) -> Int32:
        """Where in k and v the sequence's page of that number is."""
        problem = self.problem
        entry = (problem.page_table + (Int64(self.index) * problem.page_table_stride + number)).load()
        return min(max(entry, 0), problem.k.extents[0] - 1)
