from dirk.cute import runtime
from elementwise_add import elementwise_add
from settings import dynamic

a, b = runtime.load("a.npy"), runtime.load("b.npy")
c = runtime.zeros(a.shape, a.dtype)
elementwise_add(*[x.mark_layout_dynamic() if dynamic else x for x in (a, b, c)])
runtime.save("out.npy", c)
