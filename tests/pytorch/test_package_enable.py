"""Dirk under PyTorch's own operators, against PyTorch's kernels."""

import copy
import importlib
import io
import itertools
import threading
import weakref

import dirk as package
import dirk.torch as ours
import pytest
import torch
from built import ON_SIMULATOR, TORCH_DEVICE, python
from dirk.torch import _convolutions, _dispatch, _products, _rule
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode


@pytest.fixture(autouse=True)
def _fresh():
    torch.manual_seed(0)
    ours.counts(reset=True)
    yield
    ours.disable()


def whole(*shape, dtype=torch.float64):
    """Small whole numbers, whose sums are exact in every type."""
    real, imaginary = torch.randint(-3, 4, (2, *shape), device=TORCH_DEVICE)
    return (real + 1j * imaginary if dtype.is_complex else real).to(dtype)


def taken():
    return {name: count.taken for name, count in ours.counts(reset=True).items() if count.taken}


def assert_same(work, *operators):
    """Dirk takes every call of these operators, and gives the same values, types and strides, in a replay too."""
    with ours.enable(force=True):
        got, again = work(), work()
    counts = ours.counts(reset=True)
    assert {name: dict(count.reasons) for name, count in counts.items() if count.passed} == {}
    assert {name for name, count in counts.items() if count.taken} == set(operators)
    torch.testing.assert_close([got, again], [work()] * 2, check_stride=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64])
def test_products_of_each_type(dtype):
    a, b, c = whole(2, 5, 7, dtype=dtype), whole(2, 7, 3, dtype=dtype), whole(2, 5, 3, dtype=dtype)

    def work():
        plain = a[0] @ b[1], a.conj() @ b, functional.linear(a, b[0].T, c[0, 0])
        return *plain, torch.baddbmm(c.conj(), a, b, beta=2, alpha=-3)

    assert_same(work, "mm", "bmm", "addmm", "baddbmm")


@pytest.mark.parametrize("shape", [(), (1,), (4,), (1, 4), (4, 1), (4, 4)])
@pytest.mark.parametrize("beta", [1, -2])
def test_a_term_broadcasts(shape, beta):
    a, b, c = whole(4, 3), whole(3, 4), whole(*shape)
    assert_same(lambda: torch.addmm(c, a, b, beta=beta), "addmm")
    assert_same(lambda: torch.baddbmm(c, a.expand(4, 4, 3), b.expand(4, 3, 4), beta=beta), "baddbmm")


def test_strides_that_need_a_copy():
    a, b = whole(10, 9)[::2, ::3], whole(1, 4).expand(3, 4)
    assert_same(lambda: torch.addmm(whole(1, 1)[0].fill_(torch.nan), a, b, beta=0), "addmm")
    assert_same(lambda: torch.addmm(b[0, :].repeat(2)[::2], a, b), "addmm")


def test_out_and_in_place_forms():
    a, b, c = whole(5, 3), whole(3, 4), whole(5, 4)

    def work():
        outs = torch.mm(a, b, out=a.new_empty(4, 5).T), torch.addmm(c, a, b, out=a.new_empty(0))
        leaf = a.clone().requires_grad_()
        updated = (leaf @ b).addmm_(leaf, b, beta=2, alpha=3)
        gradient = torch.autograd.grad(updated.square().sum(), leaf)
        return outs, updated, gradient, [each._version for each in (*outs[:1], updated)]

    assert_same(work, "mm", "addmm")


def test_forms_with_a_dtype():
    a, b, c = whole(2, 5, 300).abs() * 9, whole(2, 300, 4).abs() * 7, whole(2, 5, 4)
    with ours.enable(force=True):
        got = torch.baddbmm(c.float(), a.bfloat16(), b.bfloat16(), torch.float32, beta=2)
        out = torch.mm(a[0].half(), b[0].half(), torch.float32, out=c[0].float())
    torch.testing.assert_close((got, out), ((a @ b + 2 * c).float(), (a[0] @ b[0]).float()), rtol=0, atol=0)
    assert taken() == {"baddbmm": 1, "mm": 1}


def test_integers():
    a, b = (torch.randint(-128, 128, shape, dtype=torch.int8, device=TORCH_DEVICE) for shape in [(24, 40), (16, 40)])
    assert_same(lambda: torch._int_mm(a, b.T), "_int_mm")


@pytest.mark.parametrize("has_vectors", [False, True])
def test_fp8(has_vectors):
    a, b, bias = whole(5, 32), whole(16, 32).T, whole(16)
    scales = [2.0 ** whole(*shape).float() for shape in ([(5, 1), (1, 16)] if has_vectors else [(), ()])]
    with ours.enable(force=True):
        operands = a.to(torch.float8_e4m3fn), b.to(torch.float8_e4m3fn)
        got = torch._scaled_mm(*operands, *scales, bias.bfloat16(), out_dtype=torch.bfloat16)
    torch.testing.assert_close(got, (a @ b * scales[0] * scales[1] + bias).bfloat16())
    assert taken() == {"_scaled_mm": 1}


MISTAKES = {
    "sizes": lambda: torch.mm(whole(2, 3), whole(4, 2)),
    "a batch for mm": lambda: torch.mm(whole(2, 2, 2), whole(2, 2, 2)),
    "batches": lambda: torch.bmm(whole(1, 2, 2), whole(3, 2, 2)),
    "types": lambda: torch.mm(whole(2, 2).half(), whole(2, 2).to(torch.int8)),
    "the type of out": lambda: torch.mm(whole(2, 2), whole(2, 2), out=whole(2, 2).float()),
    "a term": lambda: torch.addmm(whole(3), whole(2, 2), whole(2, 2), beta=0 if ON_SIMULATOR else 1),
    "a term's type": lambda: torch.addmm(whole(2).float(), whole(2, 2), whole(2, 2)),
    "a small term in place": lambda: whole(2).addmm_(whole(2, 2), whole(2, 2)),
    "channels": lambda: functional.conv2d(whole(1, 3, 4, 4), whole(2, 4, 1, 1)),
    "a large filter": lambda: functional.conv1d(whole(1, 3, 4), whole(2, 3, 5)),
    "a bias": lambda: functional.conv1d(whole(1, 3, 4), whole(2, 3, 1), whole(3)),
    "a stride": lambda: functional.conv1d(whole(1, 3, 4), whole(2, 3, 1), stride=0),
    "padding": lambda: functional.conv_transpose1d(whole(1, 3, 4), whole(3, 2, 1), output_padding=1),
}


@pytest.mark.parametrize("mistake", MISTAKES.values(), ids=MISTAKES)
def test_the_errors_are_pytorchs(mistake):
    with pytest.raises(RuntimeError) as theirs:
        mistake()
    with ours.enable(force=True), pytest.raises(RuntimeError) as got:
        mistake()
    assert (got.type, str(got.value)) == (theirs.type, str(theirs.value))


def test_counts_say_why_a_call_was_passed_on():
    a = whole(3, 3)
    with ours.enable(force=True):
        assert not (a[:, :0] @ a[:0]).any()
        wanted = a @ a
        torch.testing.assert_close(torch.mm(a, a, out=a.new_empty(3, 6)[:, ::2]), wanted)
    count = ours.counts()["mm"]
    assert (count.taken, count.passed, count.reasons["the product is empty"]) == (1, 2, 1)
    assert any("neither row- nor column-major" in reason for reason in count.reasons)


def test_the_switches_nest_and_restore():
    a = whole(2, 2)

    def is_taken():
        a @ a
        return bool(taken())

    with ours.enable(force=True):
        with ours.disable():
            assert not is_taken()
        thread = threading.Thread(target=torch.mm, args=(a, a))
        thread.start()
        thread.join()
        assert taken() == {"mm": 1}
        if ON_SIMULATOR:
            with package.simulate(None):
                assert not is_taken()
        assert is_taken()
    assert not is_taken()


def test_blocks_of_two_threads_may_overlap():
    a = whole(2, 2)
    (first := ours.enable(force=True)).__enter__()
    with ours.enable(force=True):
        first.__exit__(None, None, None)
        a @ a
        assert taken() == {"mm": 1}
    a @ a
    assert taken() == {}


def test_a_plan_serves_only_calls_that_are_alike():
    """Each call differs from an earlier one in one respect."""
    a, b, c, x, w = whole(4, 4), whole(4, 4), whole(4, 4), whole(2, 4, 5, 5), whole(4, 4, 2, 2)
    z = whole(4, 4, dtype=torch.complex128)

    def work():
        factors = [{}, {"alpha": 2}, {"beta": 2}, {"alpha": -1}, {"alpha": -2}, {"alpha": 2.5}, {"beta": 0}]
        products = [torch.addmm(c, a, b, **each) for each in factors]
        products += [torch.addmm(term, a, b) for term in (c.T, c[0], c[:, 0], c[:1], c[:, :1], a)]
        products += [torch.addmm(z, z, z, alpha=alpha) for alpha in (1j, 2j, 1000003)]
        products += [a @ b, a.T @ b, a[:3] @ b, a.float() @ b.float(), z @ z, z.conj() @ z]
        steps = [{}, {"stride": 2}, {"padding": 2}, {"dilation": 2}, {"stride": (1, 2)}, {"bias": c[0]}]
        last = x.contiguous(memory_format=torch.channels_last)
        return products, [functional.conv2d(x, w, **each) for each in steps], functional.conv2d(last, w)

    assert_same(work, "addmm", "mm", "convolution")


def test_a_plan_keeps_no_tensor():
    tensors = [whole(3, 3), whole(1, 3, 4).requires_grad_(), whole(3, 3, 2).requires_grad_()]
    with ours.enable(force=True):
        torch.addmm(tensors[0][0], tensors[0], tensors[0])
        torch.conv1d(*tensors[1:]).sum().backward()
        watchers = [weakref.ref(each) for each in tensors]
        tensors.clear()
        assert [watcher() for watcher in watchers] == [None] * 3


def test_one_switch_may_be_entered_again():
    a, switch = whole(3, 3), ours.enable(force=True)
    for _ in range(2):
        with switch:
            with switch:
                a @ a
            a @ a
        a @ a
        assert taken() == {"mm": 2}


@pytest.mark.parametrize("factors", [{"alpha": 1e60}, {"beta": -1e60}, {"alpha": 1e-60}, {"beta": 1e-60}], ids=str)
def test_factors_that_float32_cannot_hold(factors):
    a = whole(3, 3, dtype=torch.float32).fill_diagonal_(torch.nan)
    term, a = (a, a.nan_to_num()) if "beta" in factors else (a.nan_to_num(), a)

    def outcome():
        try:
            return repr(torch.addmm(term, a, a, **factors))
        except RuntimeError as error:
            return str(error)

    expected = outcome()
    with ours.enable(force=True):
        assert outcome() == expected


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
def test_a_traced_convolution_computes():
    x, other, w = whole(1, 2, 4, 4), whole(1, 2, 4, 4), whole(3, 2, 2, 2)
    with ours.enable(force=True):
        traced = torch.jit.trace(lambda x, w: torch.conv2d(x, w), (x, w), check_trace=False)
    torch.testing.assert_close(traced(other, w), torch.conv2d(other, w))


def test_the_results_of_convolutions_have_not_been_written_to():
    x, w = whole(1, 2, 4, 4).requires_grad_(), whole(3, 2, 2, 2).requires_grad_()
    with ours.enable(force=True):
        y = torch.conv2d(x, w)
        results = y, *torch.autograd.grad(y.sum(), (x, w))
    assert taken() == {"convolution": 1, "convolution_backward": 1}
    assert [each._version for each in results] == [0, 0, 0]


@pytest.mark.parametrize(("capabilities", "is_wanted"), [([(8, 0)], False), ([(8, 0), (9, 0)], True)])
def test_no_kernel_is_registered_that_could_only_pass_calls_on(capabilities, is_wanted, monkeypatch, recwarn):
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
    monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
    monkeypatch.setattr(_rule, "against_gpu", _rule.against_gpu.__wrapped__)
    assert _dispatch._may_take_on_gpus() == is_wanted
    assert ["force=True" in str(each.message) for each in recwarn] == [True] * (not is_wanted)


def test_an_older_pytorch_is_named(monkeypatch):
    monkeypatch.delattr(torch.library, "get_kernel")
    with pytest.raises(package.UnsupportedError, match=r"needs PyTorch 2\.9"):
        ours.enable()


CONVOLUTIONS = {
    "1-D": (lambda: nn.Conv1d(3, 4, 3, 2, 1), (2, 3, 9)),
    "groups": (lambda: nn.Conv2d(4, 6, (3, 2), (2, 1), 1, groups=2, bias=False), (2, 4, 5, 4)),
    "transposed": (lambda: nn.ConvTranspose2d(4, 6, 3, 2, 1, output_padding=(1, 0), groups=2), (2, 4, 3, 4)),
    "3-D": (lambda: nn.Conv3d(2, 3, 2, dilation=(1, 2, 1)), (1, 2, 3, 4, 2)),
}


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(("make", "shape"), CONVOLUTIONS.values(), ids=CONVOLUTIONS)
def test_convolutions_with_two_orders_of_gradients(make, shape, channels_last):
    layer, x = make().to(TORCH_DEVICE, torch.float64), whole(*shape)
    x = x.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else x
    leaves = x.requires_grad_(), *layer.parameters()

    def work():
        y = layer(x)
        first = torch.autograd.grad(y.square().sum(), leaves, create_graph=True)
        second = torch.autograd.grad(sum(each.square().sum() for each in first), leaves)
        return y, first, second, torch.autograd.grad(layer(x).sum(), leaves)

    assert_same(work, "convolution", "convolution_backward")


@pytest.mark.parametrize("taps", [1, 2, 3])
@pytest.mark.parametrize("has_channels_last", list(itertools.product([False, True], repeat=3)), ids=str)
def test_a_convolutions_tensors_may_differ_in_layout(has_channels_last, taps):
    stride = 2 if taps == 2 else 1
    shapes = (2, 8, 4, 4), (16, 8, taps, taps), (2, 16, *[(4 - taps) // stride + 1] * 2)
    x, w, dy = (
        whole(*shape, dtype=torch.float16).to(memory_format=torch.channels_last if is_last else torch.contiguous_format)
        for shape, is_last in zip(shapes, has_channels_last, strict=True)
    )
    leaves = x.requires_grad_(), w.requires_grad_()

    def work():
        y = torch.conv2d(x, w, stride=stride)
        return [each.squeeze() for each in (y, *torch.autograd.grad(y, leaves, dy))]  # whose strides then all matter

    assert_same(work, "convolution", "convolution_backward")


def network():
    torch.manual_seed(1)
    layers = nn.Conv2d(8, 8, 3, padding=1), nn.ReLU(inplace=True), nn.Flatten(), nn.Linear(128, 8)
    return nn.Sequential(*layers).to(TORCH_DEVICE, torch.float64)


STEP = {"convolution": 1, "addmm": 1, "mm": 2, "convolution_backward": 1}


def step(model, x):
    return (y := model(x)), torch.autograd.grad(y.square().sum(), list(model.parameters()))


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_the_transforms_of_torch_func():
    weight, x = whole(4, 3), whole(6, 2, 3)

    def loss(weight, x):
        return functional.linear(x, weight).square().sum()

    assert_same(lambda: torch.func.vmap(torch.func.grad(loss), (None, 0))(weight, x), "mm", "bmm")
    assert_same(lambda: torch.func.jvp(loss, (weight, x), (weight + 1, x.flip(0))), "mm")


def test_autocast_and_inference_mode():
    weight, x, bias = whole(4, 3).float(), whole(6, 3).float(), whole(4).float()

    def work():
        with torch.inference_mode(), torch.autocast(TORCH_DEVICE, torch.bfloat16):
            return functional.linear(x, weight, bias), torch.einsum("ij,kj->ik", x, weight)

    assert_same(work, "addmm", "bmm")


def test_torch_compile():
    """The default backend needs a minute to compile C++, so the simulator leaves out that last step."""
    x, backend = whole(2, 8, 4, 4), "aot_eager" if ON_SIMULATOR else "inductor"
    wanted = step(network(), x)
    got = step(torch.compile(ours.convert(network()), fullgraph=True, backend=backend), x)
    torch.testing.assert_close(got, wanted)
    assert taken().keys() >= ({"addmm", "mm", "convolution"} if ON_SIMULATOR else {"mm"})


@pytest.mark.gpu
def test_a_cuda_graph():
    model, x, graph = network(), whole(2, 8, 4, 4), torch.cuda.CUDAGraph()
    with ours.enable(force=True):
        with torch.cuda.stream(torch.cuda.Stream()):
            step(model, x)
        torch.cuda.synchronize()
        taken()
        with torch.cuda.graph(graph):
            got = step(model, x)
    assert taken() == STEP
    x.normal_()
    graph.replay()
    torch.testing.assert_close(got, step(model, x))


@pytest.mark.gpu
def test_the_switch_for_tf32(monkeypatch):
    a, b = torch.randn(2, 256, 256, device="cuda")
    errors = []
    for allows in (False, True):
        monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", allows)
        with ours.enable(force=True):
            got = a @ b
        errors.append(float((got - a.double() @ b.double()).abs().max()))
    assert errors[0] < 1e-4 and 1e-3 < errors[1] < 1e-1 and taken() == {"mm": 2}


def test_sharded_models(tmp_path):
    from torch import distributed
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.tensor.parallel import ColwiseParallel, parallelize_module

    x = whole(2, 8, 4, 4)
    wanted, wanted_gradients = step(network(), x)
    backend = "fake" if ON_SIMULATOR else "nccl"
    store = distributed.FileStore(str(tmp_path / "store"), 1)
    if ON_SIMULATOR:  # One rank exchanges nothing, so it needs no sockets.
        importlib.import_module("torch.testing._internal.distributed.fake_pg")
    distributed.init_process_group(backend, store=store, rank=0, world_size=1)
    try:
        mesh = distributed.init_device_mesh(TORCH_DEVICE, (1,))
        for model in (fully_shard(network(), mesh=mesh), parallelize_module(network(), mesh, {"3": ColwiseParallel()})):
            with ours.enable(force=True):
                (y := model(x)).square().sum().backward()
            gradients = [getattr(each.grad, "to_local", each.grad.detach)() for each in model.parameters()]
            torch.testing.assert_close((y, gradients), (wanted, wanted_gradients))
            assert taken() == STEP
    finally:
        distributed.destroy_process_group()


def test_lora_by_peft():
    peft = pytest.importorskip("peft")
    model = peft.get_peft_model(network(), peft.LoraConfig(r=4, target_modules=["0", "3"], init_lora_weights=False))
    x, trained = whole(2, 8, 4, 4), [each for each in model.parameters() if each.requires_grad]
    assert_same(lambda: torch.autograd.grad(model(x).square().sum(), trained), *STEP)


@pytest.mark.sim_only
def test_convert_covers_one_model_backwards_too():
    model, other, x = network(), network(), whole(2, 8, 4, 4)
    kinds, parameters = [type(each) for each in model.modules()], list(model.parameters())
    assert ours.convert(ours.convert(model)) is model and len(model._forward_pre_hooks) == 1
    assert kinds == [type(each) for each in model.modules()] and all(
        map(torch.Tensor.is_set_to, parameters, model.parameters())
    )
    losses = [each(x).square().sum() for each in (other, model, other)]
    sum(losses).backward()
    assert taken() == STEP
    torch.testing.assert_close(
        [2 * each.grad for each in model.parameters()], [each.grad for each in other.parameters()]
    )
    model[3](whole(2, 128))
    assert taken() == {"addmm": 1}
    checkpoint(model, x, use_reentrant=False).sum().backward()
    assert taken() == {**STEP, "convolution": 2, "addmm": 1}


@pytest.mark.sim_only
def test_an_interrupt_ends_a_converted_models_scope():
    model, x = ours.convert(nn.Sequential(nn.Linear(3, 3, bias=False))).to(TORCH_DEVICE, torch.float64), whole(2, 3)

    def interrupt(*_):
        raise KeyboardInterrupt

    with model[0].register_forward_pre_hook(interrupt), pytest.raises(KeyboardInterrupt):
        model(x)
    y = model(x)
    x @ x.T
    y.sum().backward()
    assert ours.counts(reset=True)["mm"].taken == 2
    x @ x.T
    assert taken() == {}


def test_a_converted_model_in_another_thread_does_not_hide_a_backward_pass():
    """Each thread numbers autograd's nodes from 0, so the short pass's numbers lie among the long one's."""
    layers = [nn.Linear(3, 3, bias=False, device=TORCH_DEVICE, dtype=torch.float64) for _ in range(6)]
    model, x, results = ours.convert(nn.Sequential(*layers)), whole(2, 3).requires_grad_(), []
    for work in (lambda: results.append(model(x)), lambda: model[0](x + 1)):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    taken()
    results[0].sum().backward()
    assert taken() == {"mm": 12}


@pytest.mark.sim_only
def test_a_converted_model_may_fail_and_be_saved():
    model, x = ours.convert(network()), whole(2, 8, 4, 4)
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        model(whole(2, 8, 3, 3))
    taken()
    wanted = step(network(), x)
    assert taken() == {}
    torch.save(model, saved := io.BytesIO())
    for twin in (copy.deepcopy(model), torch.load(io.BytesIO(saved.getvalue()), weights_only=False)):
        torch.testing.assert_close(step(twin, x), wanted)
        assert taken() == STEP


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_pytorchs_tools_see_a_converted_model_as_it_was():
    x = whole(2, 8, 4, 4)

    def saved_shapes(model):
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(lambda each: kept.append(each.shape) or each, lambda each: each):
            model.requires_grad_(False)(x.clone().requires_grad_())
        return kept

    def flops(model):
        with FlopCounterMode(display=False) as counter:
            model(x)
        return counter.get_total_flops()

    def normalised(model):
        nn.utils.parametrizations.weight_norm(model[3])
        return model(x)

    for probe in (saved_shapes, flops, normalised, lambda model: torch.func.jvp(model, (x,), (x.flip(1),))):
        torch.testing.assert_close(probe(ours.convert(network())), probe(network()))
        assert taken().get("addmm")


def test_prepare_makes_the_calls_of_a_step_and_leaves_the_model_alone(monkeypatch):
    prepared, launched = set(), set()

    def watch(module, name):
        def call(stream, *arguments):
            made = [each() if callable(each) else each for each in arguments]
            outline = [(each.shape, each.stride(), each.dtype) if torch.is_tensor(each) else each for each in made]
            (launched if stream is None else prepared).add(repr(outline))
            return native(stream, *arguments)

        native = getattr(module, name)
        monkeypatch.setattr(module, name, call)

    for overload in _dispatch.HANDLERS:
        _dispatch._memory_of(overload, TORCH_DEVICE.upper()).known.clear()  # or the step would be a replay
    watch(_products, "_gemm")
    watch(_convolutions, "_conv")
    model, x = network().insert(1, nn.BatchNorm2d(8).to(TORCH_DEVICE, torch.float64)), whole(2, 8, 4, 4)
    with ours.enable(force=True):
        with torch.inference_mode():
            assert ours.prepare(model, x) == 2
        assert ours.prepare(model, x) == 5
        assert not launched and not model[1].num_batches_tracked and model[0].weight.grad is None
        step(model, x)
    assert prepared == launched


def test_prepare_traces_one_of_a_run_of_like_layers():
    class Block(nn.Conv1d):
        def forward(self, x):
            runs.append(self.layer_idx)
            return super().forward(x).relu_()

    runs, blocks = [], [Block(4, 4, 1, stride) for stride in (1, 1, 1, 2, 2, 1, 1)]
    for number, block in enumerate(blocks):
        block.layer_idx = number
    model = nn.Sequential(*blocks).to(TORCH_DEVICE, torch.float64)
    with ours.enable(force=True):
        assert ours.prepare(model, whole(2, 4, 8).requires_grad_()) == 8
    assert runs == [0, 3, 4, 5] and "forward" not in vars(model[1])


def test_prepare_names_lazy_modules():
    with pytest.raises(package.ArgumentError, match="lazy modules"):
        ours.prepare(nn.LazyLinear(3), whole(2, 3))


@pytest.mark.filterwarnings("ignore:.*weight_norm")
def test_prepare_takes_computed_inputs_and_weights():
    model = nn.utils.weight_norm(nn.Linear(3, 5, device=TORCH_DEVICE, dtype=torch.float64))
    x = whole(2, 3).requires_grad_()
    with ours.enable(force=True):
        assert ours.prepare(model, 2 * x) == 3
    assert x.grad is None and model.weight_v.grad is None


@pytest.mark.parametrize("strict", [False, True])
def test_exporting_a_converted_model_does_not_enable(strict):
    model, x = ours.convert(nn.Linear(3, 5, device=TORCH_DEVICE, dtype=torch.float64)), whole(2, 3)
    torch.export.export(model, (x,), strict=strict)
    taken()
    x @ x.T
    assert taken() == {}


def test_a_script_needs_no_edit(tmp_path):
    (tmp_path / "script.py").write_text(f"""import sys, torch
x = torch.arange(6.0, device="{TORCH_DEVICE}").view(2, 3)
print((x @ x.T).tolist(), sys.modules["dirk.torch"].counts()["mm"].taken)""")
    assert python("-m", "dirk", "--torch", tmp_path / "script.py").stdout == "[[5.0, 14.0], [14.0, 50.0]] 1\n"


@pytest.mark.parametrize(
    ("sizes", "dtype", "is_tf32", "stays"),
    [
        ((1, 8192, 50257, 768), torch.bfloat16, False, False),
        ((1, 1, 4096, 4096), torch.bfloat16, False, False),
        ((1, 4096, 4096, 4096), torch.float32, True, False),
        ((1, 8, 8, 8), torch.float64, False, False),
        ((1, 4096, 4096, 4096), torch.float32, False, True),
        ((1, 1, 4096, 4096), torch.float32, False, False),
        ((1, 4096, 4096, 4096), torch.float64, False, True),
        ((1, 37544, 8, 392), torch.float16, False, True),
        ((1, 4, 32128, 256), torch.float16, False, False),
        ((12288, 49, 49, 32), torch.bfloat16, False, False),
        ((12288, 49, 32, 49), torch.bfloat16, False, True),
        ((3072, 49, 32, 49), torch.bfloat16, False, False),
        ((768, 197, 64, 197), torch.bfloat16, False, False),
        ((96, 1500, 64, 1500), torch.bfloat16, False, True),
        ((1, 4096, 4096, 50), torch.bfloat16, False, False),
        ((3072, 49, 32, 49), torch.float32, False, True),
        ((128, 256, 64, 256), torch.float32, False, False),
        ((384, 384, 64, 384), torch.float32, False, True),
    ],
)
def test_products_that_stay_with_cublas(sizes, dtype, is_tf32, stays):
    batch, m, n, k = sizes
    a, b = (torch.empty(batch, rows, k, dtype=dtype, device="meta") for rows in (m, n))
    assert bool(_rule.against_product(a, b.mT, is_tf32)) == stays


@pytest.mark.parametrize(("dtype", "stays"), [(torch.bfloat16, False), (torch.float32, False), (torch.float64, True)])
def test_convolutions_that_stay_with_cudnn(dtype, stays):
    assert bool(_rule.against_convolution(dtype)) == stays
