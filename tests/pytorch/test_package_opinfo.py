"""PyTorch's own samples of the operators that Dirk takes, with their gradients and their errors."""

import os

import dirk.torch as ours
import pytest
import torch
from built import ON_SIMULATOR, TORCH_DEVICE

pytestmark = pytest.mark.skipif(
    ON_SIMULATOR and not os.environ.get("DIRK_SLOW_TESTS"), reason="needs DIRK_SLOW_TESTS=1"
)

FUNCTIONS = ["linear", *(f"conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3))]
NAMES = ["mm", "addmm", "bmm", "baddbmm", "matmul", "einsum", *(f"nn.functional.{name}" for name in FUNCTIONS)]


def operators_named(name):
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    return [operator for operator in op_db if operator.name == name]


def evaluate(operator, sample):
    result = operator(sample.input, *sample.args, **sample.kwargs)
    given = torch.utils._pytree.tree_leaves((sample.input, sample.args, sample.kwargs))
    leaves = [each for each in given if torch.is_tensor(each) and each.requires_grad]
    if not leaves:
        return (result,)
    weights = (torch.arange(result.numel(), device=result.device) % 5 - 2).view(result.shape).to(result.dtype)
    return result, *torch.autograd.grad(result, leaves, weights, materialize_grads=True)


def recast(sample, dtype):
    return sample.transform(lambda each: each.detach().to(dtype).requires_grad_() if torch.is_tensor(each) else each)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.complex64], ids=str)
@pytest.mark.parametrize("name", NAMES)
@torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
def test_samples(name, dtype):
    """Dirk is as close to the result in double precision as rounding allows, and has PyTorch's types and strides."""
    ours.counts(reset=True)
    for operator in operators_named(name):
        for sample in operator.sample_inputs(TORCH_DEVICE, dtype, requires_grad=True):
            exact = evaluate(operator, recast(sample, torch.complex128 if dtype.is_complex else torch.float64))
            theirs = evaluate(operator, sample)
            with ours.enable(force=True):
                results, replayed = evaluate(operator, sample), evaluate(operator, sample)
            torch.testing.assert_close(replayed, results, rtol=0, atol=0, check_stride=True)
            for got, peer, wanted in zip(results, theirs, exact, strict=True):
                assert (got.dtype, got.shape) == (peer.dtype, peer.shape), sample
                assert (
                    all(a == b or n < 2 for a, b, n in zip(got.stride(), peer.stride(), got.shape, strict=True))
                    or not got.numel()
                ), sample
                assert (got - wanted).norm() <= 2 * (peer - wanted).norm() + 4 * torch.finfo(
                    dtype
                ).eps * wanted.norm(), sample
    assert sum(count.taken for count in ours.counts().values())


@pytest.mark.parametrize("name", NAMES)
def test_errors(name):
    for operator in operators_named(name):
        for error in operator.error_inputs(TORCH_DEVICE) if operator.error_inputs_func else ():
            sample = error.sample_input
            with ours.enable(force=True), pytest.raises(error.error_type, match=error.error_regex):
                operator(sample.input, *sample.args, **sample.kwargs)
