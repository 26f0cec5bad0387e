"""PyTorch's tensors of FP4 and E8M0, and bytes that are read as Int4."""

import inspect

import dirk
import pytest
from dirk import cute
from dirk.cute.runtime import from_dlpack
from environment import DEVICE

torch = pytest.importorskip("torch")
PLACE = "cpu" if DEVICE == "sim" else "cuda"
E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


@cute.kernel
def widen_kernel(x, out):
    row = cute.arch.thread_idx()[0]
    for column in range(x.shape[1]):
        out[row, column] = dirk.Float32(x[row, column])


@cute.jit
def widen(x, out):
    widen_kernel(x, out).launch(block=x.shape[0])


def widened(x, shape, function=widen):
    out = torch.zeros(shape, device=PLACE)
    function(x, out)
    return out.cpu()


def data(rows, columns):
    codes = (torch.arange(rows * columns) * 37 + 11).remainder(255).view(rows, columns)
    return codes.to(PLACE, torch.uint8), torch.stack([codes & 15, codes >> 4], -1).flatten(1)


def test_pairs_of_fp4_have_twice_the_extent():
    packed, codes = data(3, 8)
    pairs = packed.view(torch.float4_e2m1fn_x2)
    assert from_dlpack(pairs).shape == (3, 16) and from_dlpack(pairs).element_type is dirk.Float4E2M1FN
    assert torch.equal(widened(from_dlpack(pairs), (3, 16)), E2M1[codes])
    compiled = cute.compile(widen, pairs, torch.zeros(3, 16, device=PLACE))
    assert torch.equal(widened(pairs[1:, :5], (2, 10), compiled), E2M1[codes[1:, :10]])
    with pytest.raises(dirk.ArgumentError, match="has elements of f16"):
        widened(packed.half(), (3, 16), compiled)


def test_scale_factors():
    scales = data(3, 8)[0].view(torch.float8_e8m0fnu)
    assert torch.equal(widened(scales, (3, 8)), scales.float().cpu())


def test_bytes_that_are_given_the_type_int4_keep_their_shape():
    packed, codes = data(4, 8)
    view = from_dlpack(packed)
    view.element_type = dirk.Int4
    assert torch.equal(widened(view, (4, 8)), ((codes[:2] ^ 8) - 8).view(4, 8).float())


def test_a_library_function_shows_nothing_of_the_evaluator():
    """Programs hash their functions by what those refer to, and refuse an object that they do not know."""
    found = inspect.getclosurevars(dirk.const_expr)
    assert all(isinstance(each, str | type) for each in [*found.globals.values(), *found.nonlocals.values()])


@pytest.mark.parametrize("dtype", [dirk.Float6E2M3FN, dirk.Float6E3M2FN])
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_six_bits_from_pytorch(dtype, is_dynamic):
    from dirk.torch._cutlass import cute_tensor_like

    values = E2M1[data(3, 6)[1]]  # both types hold every number of FP4
    assert torch.equal(widened(cute_tensor_like(values, dtype, is_dynamic, assumed_align=256)[0], (3, 12)), values)
