from cta_norm import CtaNorm
from dirk.cute import runtime
from settings import kind

x, weight, bias = [runtime.load(f"{name}.npy") for name in ("x", "weight", "bias")]
y = runtime.zeros(x.shape, x.dtype)
CtaNorm(x.shape[1], kind)(y, x, weight, bias if kind == "layer" else None, 1e-6)
runtime.save("out.npy", y)
