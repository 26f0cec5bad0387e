"""Measures the figures of docs/simulator.md. From tests/: python3 -m sim.figures"""

import multiprocessing
import resource
import time

import numpy as np
from sim.harness import HERE, Device, run_gemm_probe


class TimedDevice(Device):
    def run(self, *arguments, **launch):
        start = time.process_time()
        super().run(*arguments, **launch)
        self.seconds = time.process_time() - start


def gemm(device, m, n, k):
    blocks = min(2 * (m // 256) * (n // 256), 132)
    return sum(x.nbytes for x in run_gemm_probe(device, (HERE / "gemm_probe.ptx").read_text(), m, n, k, blocks))


def last_block_sums(device, blocks):
    count = 256 * blocks
    arguments = device.put(np.ones(count, "i4")), count, device.empty(blocks, "i4"), device.put(np.zeros(1, "i4"))
    device.run((HERE / "kernels.ptx").read_text(), *arguments, kernel="total", grid=blocks, block=256)
    return 4 * count


def measure(work, sizes, checks):
    with TimedDevice("sim", checks=checks) as device:
        buffers = work(device, *sizes) / 1e6
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    return f"{work.__name__} {sizes}, checks={checks}: {device.seconds:.2f} s, {peak:.0f} MB for {buffers:.0f} MB"


if __name__ == "__main__":
    cases = [(gemm, (1024, 1024, 1024)), (gemm, (1024, 1024, 10240)), (gemm, (10240, 1024, 1024))]
    cases += [(last_block_sums, (4000,)), (last_block_sums, (40000,))]
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        for case in cases:
            for checks in ("all", "bounds"):
                print(pool.apply(measure, (*case, checks)))
