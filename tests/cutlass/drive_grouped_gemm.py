import dirk
from dirk import Int32, Int64, cute, utils
from dirk.cute import runtime
from grouped_gemm import HopperGroupedGemmPersistentKernel
from settings import cluster, mode, sizes, tile

# The groups' matrices are corners of these, which are (group, row, column).
a, b, c = [runtime.load(f"{name}.npy", dirk.Float16) for name in "abc"]
problems = runtime.from_list([(*mnk, 1) for mnk in sizes], Int32)
strides = runtime.from_list([[x.stride[1:] for x in (a, b, c)]] * len(sizes), Int32)
addresses = runtime.from_list(
    [[x.data_ptr() + 2 * i * x.stride[0] for x in (a, b, c)] for i in range(len(sizes))], Int64
)
tiles = sum(cute.size(cute.ceil_div(mnk[:2], (tile[0] * cluster[0], tile[1] * cluster[1]))) for mnk in sizes)
examples = [runtime.zeros((1, 8, 8), dirk.Float16).permute(1, 2, 0).mark_layout_dynamic(1) for _ in "abc"]
clusters = 3  # few, so that each passes from group to group
maps = runtime.zeros((clusters * cute.size(cluster), 3, 16), Int64)
gemm = HopperGroupedGemmPersistentKernel(dirk.Float32, tile, cluster, 1, True, utils.TensorMapUpdateMode[mode])
gemm(*examples, len(sizes), problems, strides, addresses, tiles, maps, clusters, runtime.make_fake_stream())
runtime.save("out.npy", c)
