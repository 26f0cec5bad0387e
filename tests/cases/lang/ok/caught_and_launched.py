# A compile that fails is caught, and the script goes on to launch another.
from dirk import Constexpr, Int32, cute
from dirk.cute.runtime import from_list


@cute.kernel
def kernel(values, divisor):
    thread = cute.arch.thread_idx()[0]
    values[thread] = values[thread] // divisor


@cute.jit
def main(values, divisor: Constexpr):
    kernel(values, divisor).launch(block=3)


values = from_list([7, -7, 20], Int32)
try:
    main(values, 0)
except ZeroDivisionError:
    main(values, 2)
assert values.tolist() == [3, -4, 10]
print(values.tolist())
