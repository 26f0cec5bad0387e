"""dirk.torch against PyTorch in f64, and the examples that use it."""

import copy
import io
import os
import re
import runpy
import sys
from pathlib import Path

import dirk as package
import dirk.torch as ours
import pytest
import torch
from built import EXAMPLES, ON_SIMULATOR, ROOT, TORCH_DEVICE, python
from torch import nn
from torch.autograd import forward_ad
from torch.nn import functional


def random(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, device=TORCH_DEVICE).requires_grad_()


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def assert_same_with_gradients(function, reference, *leaves):
    """The second derivatives too."""
    results = []
    for each in (function, reference):
        y = each(*leaves)
        first = torch.autograd.grad(y.abs().square().sum(), leaves, create_graph=True)
        second = torch.autograd.grad(sum(gradient.abs().square().sum() for gradient in first), leaves)
        results.append((y, first, second))
    torch.testing.assert_close(*results, rtol=1e-11, atol=1e-9)


@pytest.mark.parametrize("shapes", [((5, 3), (3, 4)), ((3,), (2, 3, 4)), ((2, 1, 2, 5, 3), (2, 1, 3, 4)), ((3,), (3,))])
def test_matmul(shapes):
    assert_same_with_gradients(ours.matmul, torch.matmul, *[random(*shape) for shape in shapes])


@pytest.mark.parametrize(
    ("function", "reference", "shapes"),
    [
        (ours.linear, functional.linear, ((5, 3), (4, 3), (4,))),
        (ours.conv, functional.conv1d, ((2, 3, 5), (4, 3, 2), (4,))),
        (ours.conv_transpose, functional.conv_transpose1d, ((2, 4, 4), (4, 3, 2), (3,))),
    ],
)
def test_complex_gradients(function, reference, shapes):
    assert_same_with_gradients(function, reference, *[random(*shape, dtype=torch.complex128) for shape in shapes])


@pytest.mark.parametrize("shape", [(), (1,), (1, 4), (4, 1), (4, 4)])
def test_a_linear_bias_broadcasts_as_in_pytorch(shape):
    def reference(x, weight, bias):
        return functional.silu(functional.linear(x, weight, bias))

    leaves = random(4, 3), random(4, 3), random(*shape)
    assert_same_with_gradients(ours.linear, functional.linear, *leaves)
    with torch.no_grad():
        torch.testing.assert_close(ours.linear(*leaves, activation="silu"), reference(*leaves))


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_a_bias_of_another_shape_is_refused(dtype):
    x = random(4, 4, 4, dtype=dtype)
    for shape in [(4, 1), (1, 4), (2, 2), (1,)]:
        for function in (ours.conv, ours.conv_transpose):
            with pytest.raises(package.ArgumentError, match="must be a vector of 4"):
                function(x, x, random(*shape, dtype=dtype))
    for shape in [(2, 2), (3,), (2, 1, 4)]:
        with pytest.raises(package.ArgumentError, match="does not broadcast to"):
            ours.linear(x[0], x[1], random(*shape, dtype=dtype))


def test_autocast_leaves_complex_and_integer_tensors_alone():
    x, weight, bias = [random(*shape, dtype=torch.complex64) for shape in ((2, 3, 3), (3, 3, 3), (3,))]
    pairs = [
        (ours.matmul, torch.matmul, (x, weight[0])),
        (ours.linear, functional.linear, (x, weight[0], bias)),
        (ours.conv, functional.conv1d, (x, weight, bias)),
        (ours.conv_transpose, functional.conv_transpose1d, (x, weight, bias)),
    ]
    for function, reference, tensors in pairs:
        wanted = reference(*[each.to(torch.complex128) for each in tensors]).to(torch.complex64)
        whole = [(1000 * each.real).to(torch.int32) for each in tensors]
        with torch.autocast(TORCH_DEVICE, torch.bfloat16):
            torch.testing.assert_close(function(*tensors), wanted)
            with pytest.raises(package.ArgumentError, match=r"the operands are torch\.int32 and torch\.int32"):
                function(*whole)


def test_a_complex_product_keeps_its_activation():
    x, weight = [random(rows, 3, dtype=torch.complex128).detach() for rows in (5, 4)]
    torch.testing.assert_close(ours.linear(x, weight, activation="silu"), functional.silu(x @ weight.T))


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_tangent_is_refused_and_not_dropped():
    x = random(3, 3).detach()
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, x)
        torch.testing.assert_close(ours.matmul(x, x), x @ x)
        for call in (lambda: ours.matmul(x, dual), lambda: ours.linear(x, x, residual=dual)):
            with pytest.raises(package.UnsupportedError, match="no forward-mode gradients"):
                call()


@pytest.mark.parametrize(("function", "shape"), [(ours.linear, (4, 3)), (ours.conv, (2, 3, 3))])
def test_a_frozen_weight_saves_no_activation(function, shape):
    x, weight, saved = random(5, *shape[1:]), random(*shape).detach(), []
    with torch.autograd.graph.saved_tensors_hooks(lambda each: saved.append(each.shape) or each, lambda each: each):
        y = function(x, weight)
    assert saved == [weight.shape]
    reference = functional.linear if function is ours.linear else functional.conv1d
    torch.testing.assert_close(*[torch.autograd.grad(each.square().sum(), x) for each in (y, reference(x, weight))])


def test_a_permuted_input_gives_a_result_that_can_be_viewed():
    for x in (random(2, 5, 3).mT, random(2, 4, 5, 3).transpose(1, 3), random(4, 5, 3).permute(2, 0, 1)[None]):
        assert ours.conv(x, random(2, 3, *[2] * (x.dim() - 2))).is_contiguous()


@pytest.mark.parametrize("activation", [None, "gelu"])
def test_linear(activation):
    def reference(x, weight, bias, residual):
        return (functional.gelu if activation else torch.clone)(functional.linear(x, weight, bias)) + residual

    def function(x, weight, bias, residual):
        return ours.linear(x, weight, bias, activation=activation, residual=residual)

    leaves = random(2, 5, 3), random(4, 3), random(4), random(2, 5, 4)
    assert_same_with_gradients(function, reference, *leaves)
    with torch.no_grad():
        torch.testing.assert_close(function(*leaves), reference(*leaves))
    assert ours.linear(random(0, 3), leaves[1]).shape == (0, 4)
    ours.linear(*leaves[:3]).relu_().sum().backward()
    with pytest.raises(package.ArgumentError, match="must be of one floating-point type"):
        ours.linear(leaves[0].float(), leaves[1])


LAYERS = [
    (lambda: nn.Conv1d(3, 4, 4, padding="same", bias=False), (3, 6)),
    (lambda: nn.Conv2d(4, 6, (3, 2), (2, 1), 1, groups=2, padding_mode="reflect"), (2, 4, 5, 4)),
    (lambda: nn.ConvTranspose2d(3, 2, 3, 2, 1, output_padding=(1, 0)), (2, 3, 3, 4)),
    (lambda: nn.ConvTranspose1d(2, 3, 2, 1, 2, output_padding=2, dilation=3), (1, 2, 5)),
    (lambda: nn.ConvTranspose2d(3, 2, 2, (2, 1), output_padding=(2, 0), dilation=(3, 1)), (2, 3, 3, 4)),
    (lambda: nn.Conv3d(2, 3, 2, dilation=(1, 2, 1)), (1, 2, 3, 4, 2)),
]


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(("make", "shape"), LAYERS)
def test_convolutional_layers(make, shape):
    theirs = make().to(TORCH_DEVICE, torch.float64)
    layer = copy.deepcopy(theirs)
    layer.__class__ = getattr(ours, type(theirs).__name__)
    names = [name for name, _ in theirs.named_parameters()]

    def with_parameters(module):
        return lambda x, *values: torch.func.functional_call(module, dict(zip(names, values, strict=True)), x)

    assert_same_with_gradients(with_parameters(layer), with_parameters(theirs), random(*shape), *theirs.parameters())


def small_model(library=nn):
    torch.manual_seed(1)
    layers = library.Conv2d(8, 8, 3, padding=1), nn.ReLU(inplace=True), nn.Flatten(), library.Linear(128, 8)
    return nn.Sequential(*layers).to(TORCH_DEVICE, torch.float64)


def test_layers_keep_layouts_and_checkpoints():
    model, x = small_model(ours), random(2, 8, 4, 4)
    wanted = small_model()(x)
    assert model[0](x).is_contiguous()
    assert model[0](x.to(memory_format=torch.channels_last)).is_contiguous(memory_format=torch.channels_last)
    torch.save(model, saved := io.BytesIO())
    saved.seek(0)
    torch.testing.assert_close(torch.load(saved, weights_only=False)(x), wanted)
    with torch.autocast(TORCH_DEVICE, torch.bfloat16):
        assert model[3].float()(random(8, 128, dtype=torch.float32)).dtype == torch.bfloat16


def test_torch_compile_keeps_the_operators_in_one_graph():
    """The default backend needs a minute to compile C++, so the simulator leaves out that last step."""
    theirs, model = small_model(), small_model(ours)
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend="aot_eager" if ON_SIMULATOR else "inductor")
    for batch in (2, 3):
        x = random(batch, 8, 4, 4)
        results = [(y, torch.autograd.grad(y.sum(), (x, *m.parameters()))) for m in (compiled, theirs) for y in [m(x)]]
        torch.testing.assert_close(*results)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_fake_operators_agree_with_the_real(memory_format):
    x, w = random(2, 8, 4, 4).to(memory_format=memory_format).detach(), random(8, 8, 3, 3).detach()
    geometry = [1, *[1, 1, 1, 1] * 2]
    for operator, arguments in [
        (torch.ops.dirk.conv, (x, w, None, x.shape, geometry, "identity")),
        (torch.ops.dirk.conv_data_gradient, (x, w, None, x.shape, geometry)),
        (torch.ops.dirk.conv_weight_gradient, (x, x, w.shape, geometry)),
        (torch.ops.dirk.matmul, (x, x[0])),
        (torch.ops.dirk.linear, (x[0, 0], x[1, 1], None, None, "swiglu")),
    ]:
        torch.library.opcheck(operator, arguments, test_utils=("test_schema", "test_faketensor"))


@pytest.mark.gpu
def test_a_cuda_graph_captures_a_training_step():
    theirs, x = small_model(), random(2, 8, 4, 4).detach()
    model, graph = small_model(ours), torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        model(x).sum().backward()
    torch.cuda.synchronize()
    model.zero_grad()
    with torch.cuda.graph(graph):
        model(x).sum().backward()
    x.normal_()
    graph.replay()
    theirs(x).sum().backward()
    torch.testing.assert_close([p.grad for p in model.parameters()], [p.grad for p in theirs.parameters()])


@pytest.fixture
def example(monkeypatch, capsys):
    """In this process, which has paid for PyTorch's imports already."""

    def run(name, *flags):
        monkeypatch.setattr(sys, "argv", [name, *flags])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_kernel_example(example):
    assert example("softmax.py") == "The softmax matches PyTorch's.\n"


def test_the_gpt2_example(example):
    flags = "--random", "--layers=1", "--vocabulary=1001", "--batch=1", "--tokens=16"
    assert "The logits match" in example("gpt2.py", *flags)


@pytest.mark.skipif(ON_SIMULATOR and not os.environ.get("DIRK_SLOW_TESTS"), reason="needs DIRK_SLOW_TESTS=1")
def test_the_resnet_example(example):
    assert "The gradients match" in example("resnet50.py", "--batch=2", "--size=64")


def test_the_tensor_parallel_example():
    ranks = 2 if ON_SIMULATOR else min(torch.cuda.device_count(), 2)
    launcher = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={ranks}"
    flags = "--tokens=8", "--width=16"
    result = python(*launcher, EXAMPLES / "tensor_parallel.py", *flags, env={"GLOO_SOCKET_IFNAME": "lo"})
    assert f"{ranks} rank(s) match" in result.stdout


NVIDIAS = Path(os.environ.get("CUTLASS_DIR", "/nonexistent")).resolve() / "examples/python/CuTeDSL/cute"


@pytest.mark.skipif(not NVIDIAS.is_dir(), reason="needs CUTLASS_DIR")
@pytest.mark.parametrize(
    "command",
    [
        "ampere/kernel/elementwise/elementwise_add.py --M=30 --N=100 --benchmark",
        "ampere/tutorial/elementwise_add_autotune.py --M=30 --N=100",
        "ampere/kernel/dense_gemm/sgemm.py --mnk=136,128,32",
        "ampere/kernel/dense_gemm/tensorop_gemm.py --mnkl=136,128,128,2",
        "ampere/kernel/attention/flash_attention_v2.py --batch_size=1 --seqlen_q=130 --seqlen_k=70 --num_head=1",
        "hopper/kernel/dense_gemm/dense_gemm.py --mnkl=136,128,128,1",
        "hopper/kernel/dense_gemm/dense_gemm.py --mnkl=128,128,128,1 --a_dtype=Float8E4M3FN --b_dtype=Float8E5M2",
    ],
)
def test_nvidias_examples_pass_their_own_checks(command):
    script, *flags = command.split()
    start = (Path(__file__).parent.parent / "package/as_if_cuda.py",) if ON_SIMULATOR else ("-m", "dirk")
    assert "PASS" in python(*start, NVIDIAS / script, *flags).stdout


MANUAL = ("python", "torch", "norm", "attention", "authoring", "blackwell")


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in MANUAL)])
def test_the_manual_prints_what_it_says(page, tmp_path, capsys):
    text = (ROOT / page).read_text().split("## Write a kernel")[0]  # test_examples.py runs that kernel
    source = "\n".join(re.findall(r"```python\n(.*?)```", text, re.S))
    (tmp_path / "manual.py").write_text(source)
    runpy.run_path(str(tmp_path / "manual.py"))
    assert capsys.readouterr().out.splitlines() == re.findall(r"# prints (.*)", source)


def test_linear_names_the_weight_whose_features_differ():
    with pytest.raises(package.ArgumentError, match="x has 5 features, and the weight, which is 3 x 4, takes 4"):
        ours.linear(torch.ones(2, 5), torch.ones(3, 4))
