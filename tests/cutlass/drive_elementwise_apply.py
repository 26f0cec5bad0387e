import operator
from functools import partial

from dirk import cute
from dirk.cute import runtime
from elementwise_apply import elementwise_apply, leaky_relu
from settings import name

inputs = [runtime.load("a.npy"), runtime.load("b.npy")]
op, inputs = (
    (partial(leaky_relu, alpha=0.25), inputs[:1]) if name == "leaky_relu" else (getattr(operator, name), inputs)
)
c, stream = runtime.zeros(inputs[0].shape).mark_layout_dynamic(), runtime.make_fake_stream()
cute.compile(elementwise_apply, op, inputs, c, stream)(inputs, c, stream)
runtime.save("out.npy", c)
