"""What the scripts of the library's tests start with."""

import inspect

from dirk import cute

import __main__


def launch(grid=1, block=1, **options):
    """Runs the function at once as a kernel. Its parameters name globals of the script."""

    def now(function):
        @cute.jit
        def host(*args):
            cute.kernel(function)(*args).launch(grid=grid, block=block, **options)

        host(*arguments_of(function))

    return now


def on_host(function):
    cute.jit(function)(*arguments_of(function))


def arguments_of(function):
    return [getattr(__main__, name) for name in inspect.signature(function).parameters]


def thread():
    return cute.arch.thread_idx()[0]


def shared(dtype, layout, alignment=16, swizzle=None):
    from dirk import utils

    return utils.SmemAllocator().allocate_tensor(dtype, layout, alignment, swizzle)


def new_mbarrier(arrivals=1):
    barrier = shared(cute.Int64, 1).iterator
    if thread() == 0:
        cute.arch.mbarrier_init(barrier, arrivals)
    cute.arch.mbarrier_init_fence()
    cute.arch.sync_threads()
    return barrier
