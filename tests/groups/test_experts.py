"""dirk.grouped_gemm, the keywords for training, and dirk.torch.experts, against PyTorch in float64."""

import copy
import re

import pytest
from environment import DEVICE, ROOT

torch = pytest.importorskip("torch")
import dirk  # noqa: E402
import dirk.torch  # noqa: E402
from torch.nn import functional  # noqa: E402

PLACE = "cpu" if DEVICE == "sim" else "cuda"
SCALE = 1 if DEVICE == "sim" else 16
ROUNDING = {torch.bfloat16: 2**-8, torch.float16: 2**-11, torch.float32: 2**-21}


@pytest.fixture(autouse=True)
def device():
    torch.manual_seed(0)
    if DEVICE == "sim":
        with dirk.simulate():
            yield
    else:
        yield


def draw(*shape, dtype=torch.bfloat16, deviation=1.0):
    return (torch.randn(shape, device=PLACE) * deviation).to(dtype)


def ends_of(*numbers):
    return torch.tensor(numbers, dtype=torch.int32, device=PLACE)


def spans_of(ends):
    return [slice(*pair) for pair in zip([0, *ends.tolist()], ends.tolist())]


def assert_near(got, exact, roundings=1):
    assert got.shape == exact.shape
    assert (got.double() - exact).norm() <= roundings * ROUNDING[got.dtype] * exact.norm()


def test_the_manuals_example(capsys):
    source = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/experts.md").read_text(), re.S))
    with dirk.simulate():  # which restores the state that the example changes
        exec(source, {})
    assert capsys.readouterr().out == "True\n[(5, 8), (9, 3)]\nTrue\n"


def test_the_three_forms():
    ends, a, b = ends_of(5, 5, 40), draw(40, 24), draw(3, 24, 16)
    bias, dy = draw(3, 16), draw(40, 16)
    groups = list(enumerate(spans_of(ends)))
    rows = torch.cat([a[span].double() @ b[g].double() + bias[g] for g, span in groups])
    assert_near(dirk.grouped_gemm(a, b, ends, bias=bias), rows)
    assert_near(dirk.grouped_gemm(a.T, dy, ends), torch.stack([a[s].double().T @ dy[s].double() for _, s in groups]))
    assert_near(dirk.grouped_gemm(b, dy.T, ends), torch.cat([b[g].double() @ dy[s].double().T for g, s in groups], 1))
    assert dirk.grouped_gemm(a.T, dy, ends[:0]).shape == (0, 24, 16)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ends": lambda: ends_of(1, 2).long()}, "int32"),
        ({"ends": lambda: ends_of(1, 2, 3)}, r"b has the shape \(2, 8, 8\); with 3 ends it must be \(3, 8, 8\)"),
        ({"a": lambda: draw(2, 4, 8)}, "one must have two dimensions"),
        ({"a": lambda: draw(4, 9)}, "must be 9 x 8"),
        ({"bias": lambda: draw(3, 8)}, "must be 2 x 8"),
        ({"preactivation": lambda: draw(4, 8), "gradient_at": lambda: draw(4, 8)}, "only one"),
    ],
)
def test_refusals(change, message):
    arguments = {"a": draw(4, 8), "b": draw(2, 8, 8), "ends": ends_of(1, 4)} | {name: f() for name, f in change.items()}
    with pytest.raises(dirk.Error, match=message):
        dirk.grouped_gemm(**arguments)


def swiglu(x):
    gate, up = x.chunk(2, -1)
    return functional.silu(gate) * up


def test_training_keywords_of_gemm():
    x, up, down, dy = draw(9, 16), draw(2, 16, 32, deviation=0.3), draw(2, 8, 16), draw(2, 5, 8)
    rows, kept = ends_of(8, 0, 3, 3, 1), draw(2, 5, 32)
    hidden = dirk.gemm(x, up, a_rows=rows, activation="swiglu", preactivation=kept)
    exact = x[rows].double() @ up.double()
    assert_near(kept, exact)
    assert_near(hidden, swiglu(exact))
    at = kept.double().requires_grad_()
    swiglu(at).backward(dy.double() @ down.double())
    amax = draw(1, dtype=torch.float32)
    dirk.gemm(dy, down, activation="swiglu", gradient_at=kept, out=kept, amax=amax)
    assert_near(kept, at.grad)
    assert amax.bfloat16() == kept.abs().max()


@pytest.mark.gpu
def test_a_graph_replays_with_new_ends():
    a, b, dy, ends = draw(1000, 256), draw(40, 256, 520), draw(1000, 520), ends_of(*[0] * 40)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y, dw = dirk.grouped_gemm(a, b, ends), dirk.grouped_gemm(a.T, dy, ends)
    for most in (1000, 30, 700):
        ends.copy_(torch.randint(most + 1, (40,)).sort().values)
        graph.replay()
        groups = list(enumerate(spans_of(ends)))
        assert_near(y[: ends[-1]], torch.cat([a[span].double() @ b[g].double() for g, span in groups]))
        assert_near(dw, torch.stack([a[span].double().T @ dy[span].double() for _, span in groups]))


def by_definition(x, choices, weights, up, down, up_bias=None, down_bias=None, activation=swiglu):
    y = 0
    for e in range(len(up)):
        hidden = activation(functional.linear(x, up[e], None if up_bias is None else up_bias[e]))
        share = torch.where(choices == e, weights, 0).sum(-1, keepdim=True)
        y = y + share * functional.linear(hidden, down[e], None if down_bias is None else down_bias[e])
    return y


def draw_layer(tokens, dtype=torch.bfloat16, halves=2, features=32, has_biases=False, experts=5, top_k=3):
    inner, features = 24 * SCALE, features * SCALE
    layer = {
        "x": draw(*tokens, features, dtype=dtype),
        "choices": torch.randint(-1, experts + 1, (*tokens, top_k), device=PLACE),  # some repeat, and some are none
        "weights": draw(*tokens, top_k, dtype=torch.float32),
        "up": draw(experts, halves * inner, features, dtype=dtype, deviation=features**-0.5),
        "down": draw(experts, features, inner, dtype=dtype, deviation=inner**-0.5),
    }
    layer["choices"][layer["choices"] == 1] = 2  # so that an expert gets no token
    if has_biases:
        layer |= {
            "up_bias": draw(experts, halves * inner, dtype=dtype),
            "down_bias": draw(experts, features, dtype=dtype),
        }
    return layer


def results_of(function, layer, dy, frozen=(), **options):
    layer = {name: x.detach().requires_grad_(name not in ("choices", *frozen)) for name, x in layer.items()}
    y = function(**layer, **options)
    return [y, *torch.autograd.grad(y, [x for x in layer.values() if x.requires_grad], dy.to(y.dtype))]


def check_layer(layer, activation="swiglu", exact_activation=swiglu, frozen=(), function=dirk.torch.experts):
    dy = torch.randn_like(layer["x"])
    doubles = {name: x.double() if x.is_floating_point() else x for name, x in layer.items()}
    got = results_of(function, layer, dy, frozen, activation=activation)
    for own, exact in zip(
        got, results_of(by_definition, doubles, dy, frozen, activation=exact_activation), strict=True
    ):
        assert_near(own.to(dy.dtype), exact, roundings=3)
    return got, dy


def test_a_layer_and_its_gradients_repeat_to_the_bit():
    layer = draw_layer((100 * SCALE,))
    got, dy = check_layer(layer)
    assert all(map(torch.equal, got, results_of(dirk.torch.experts, layer, dy)))
    with torch.no_grad():
        assert torch.equal(dirk.torch.experts(**layer), got[0])


def test_biases_and_a_plain_activation():
    layer = draw_layer((2, 7), torch.float16, halves=1, has_biases=True)
    check_layer(
        layer | {"choices": layer["choices"].int(), "weights": layer["weights"].half()}, "gelu", functional.gelu
    )


def test_a_function_and_transposed_weights():
    def interleaved(x):
        return torch.tanh(x[..., ::2]) * x[..., 1::2]

    layer = draw_layer((9,), torch.float32, features=13)
    check_layer(layer | {name: layer[name].mT.contiguous().mT for name in ("up", "down")}, interleaved, interleaved)


@pytest.mark.parametrize("frozen", [("up", "down"), ("x", "up", "weights")])
def test_frozen_parts(frozen):
    check_layer(draw_layer((9,)), frozen=frozen)


def test_many_rows_for_each_expert():
    check_layer(draw_layer((130,), experts=1, top_k=4))


def test_no_tokens():
    layer = draw_layer((0,))
    y, dx, dweights, dup, ddown = results_of(dirk.torch.experts, layer, layer["x"])
    assert y.shape == dx.shape == layer["x"].shape and not dweights.numel() and not dup.any() and not ddown.any()


def test_many_slots_keep_their_order():
    choices = torch.randint(-1, 4, (3001 * SCALE, 3), device=PLACE)
    slot_rows, ends, row_tokens = torch.ops.dirk.route(choices, 3)
    order = torch.sort(choices.flatten() % 5, stable=True).indices[: ends[-1]]
    assert ends.tolist() == [((choices >= 0) & (choices <= e)).sum() for e in range(3)]
    assert torch.equal(row_tokens[: ends[-1]].long(), order // 3)
    wanted = torch.full_like(choices.flatten(), -1).index_put_((order,), torch.arange(len(order), device=PLACE))
    assert torch.equal(slot_rows.flatten().long(), wanted)


def test_it_compiles_as_one_graph():
    check_layer(draw_layer((9,)), function=torch.compile(dirk.torch.experts, backend="aot_eager", fullgraph=True))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("up", lambda x: x[:, 1:], "up has the shape"),
        ("down", lambda x: x[1:], "down has the shape"),
        ("weights", lambda x: x[:, 1:], "weights has the shape"),
        ("choices", lambda x: x.float(), "int32 or int64"),
        ("x", lambda x: x.half(), "one floating-point type"),
    ],
)
def test_layer_refusals(name, change, message):
    layer = draw_layer((4,))
    with pytest.raises(dirk.ArgumentError, match=message):
        dirk.torch.experts(**layer | {name: change(layer[name])})


@pytest.mark.parametrize("family", ["Qwen3Moe", "GptOss"])
def test_transformers(family):
    transformers = pytest.importorskip("transformers", minversion="5.17")
    sizes = {"hidden_size": 32, "intermediate_size": 24, "moe_intermediate_size": 24, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 16, "vocab_size": 50}
    config = getattr(transformers, f"{family}Config")(**sizes, **heads, num_local_experts=4, num_experts_per_tok=2)
    dirk.torch.register_experts()
    model = getattr(transformers, f"{family}ForCausalLM")(config).to(PLACE)
    twin = copy.deepcopy(model)
    model.set_experts_implementation("dirk")
    twin.set_experts_implementation("eager")
    tokens = torch.randint(50, (2, 6), device=PLACE)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        for each in (model, twin):
            each(tokens, labels=tokens).loss.backward()
    assert [event.count for event in profile.key_averages() if event.key == "dirk::route"] == [1]
    for own, other in zip(model.parameters(), twin.parameters()):
        assert_near(own.grad, other.grad.double(), roundings=100)


@pytest.mark.parametrize(
    "shapes", [((40, 24), (3, 24, 16)), ((8, 40), (40, 16)), ((3, 8, 24), (24, 40)), ((3, 8, 24), (3, 24, 16))]
)
def test_pytorchs_grouped_mm(shapes):
    operands = [draw(*shape).requires_grad_() for shape in shapes]
    ends = ends_of(8, 8, 40) if min(map(len, shapes)) == 2 else None

    def step():
        y = torch._grouped_mm(*operands, ends)
        return y, *torch.autograd.grad(y, operands, y.detach().flip(-1))

    theirs = step()
    dirk.torch.counts(reset=True)
    with dirk.torch.enable():
        ours = step()
    assert dirk.torch.counts()["_grouped_mm"].taken == 3
    for own, other in zip(ours, theirs):
        assert own.stride() == other.stride()
        assert_near(own, other.double(), roundings=2)


def test_pytorch_keeps_its_padding_and_its_errors():
    a, b, ends = draw(40, 24), draw(3, 13, 24).mT, ends_of(8, 8, 40)
    theirs = torch._grouped_mm(a, b, ends)
    with dirk.torch.enable():
        assert torch._grouped_mm(a, b, ends).stride() == theirs.stride()
        with pytest.raises(RuntimeError, match="int32"):
            torch._grouped_mm(a, b, ends.long())
        with pytest.raises(RuntimeError, match="multiple of 16 bytes"):
            torch._grouped_mm(draw(40, 25), draw(3, 25, 16), ends)
