"""Maps the names in a plan to the classes of the kernel's parts. A new part is a new file, and a row here.

The rows are text, so that a compilation reads only the files that its plan needs."""

from __future__ import annotations

from dirk.kernels.gemm import blackwell, hopper

from .batches import has_own_maps
from .plan import Plan

LOADERS = {
    "tma": "loaders.tma.TmaLoader",
    "scaled": "loaders.scaled.ScaledLoader",
    "im2col": "loaders.im2col.Im2colLoader",
    "indexed": "loaders.indexed.IndexedLoader",
    "cp_async": "loaders.cp_async.CpAsyncLoader",
}
LOOPS = {
    "plain": "loops.plain.PlainLoop",
    "promoting": "loops.promoting.PromotingLoop",
    "scaling": "loops.scaling.ScalingLoop",
    "widening": "loops.converting.WideningLoop",
    "transposing": "loops.transposing.TransposingLoop",
    "three_product": "loops.converting.ThreeProductLoop",
    "splitting": "loops.splitting.SplittingLoop",
    "decoding": "loops.decoding.DecodingLoop",
    "narrow_decoding": "loops.narrow.NarrowDecodingLoop",
    "mma_sync": "blackwell.mma_sync.MmaSyncLoop",
    "tcgen05": "blackwell.tcgen05.Tcgen05Loop",
}
SPARSE_LOOPS = {
    "plain": "loops.sparse.SparseLoop",
    "promoting": "loops.sparse.SparsePromotingLoop",
}
SCHEDULERS = {  # by the plan's reduction, unless the problem needs a scheduler of its own
    "none": "schedulers.data_parallel.DataParallelScheduler",
    "split_k": "schedulers.split_k.SplitKScheduler",
    "stream_k": "schedulers.split_k.StreamKScheduler",
    "cluster": "schedulers.split_k.ClusterSplitKScheduler",
    "grouped": "schedulers.grouped.GroupScheduler",
    "triangular_operand": "schedulers.triangular.TriangularOperandScheduler",
}
REDUCTIONS = {
    "none": "reductions.Reduction",
    "split_k": "reductions.workspace.SplitKReduction",
    "stream_k": "reductions.workspace.StreamKReduction",
    "cluster": "reductions.cluster.ClusterReduction",
}
STORES = {
    "none": "stores.Store",
    "tma": "stores.buffered.TmaStore",
    "threads": "stores.threads.ThreadStore",
    "scatter": "stores.threads.ScatterStore",
    "registers": "stores.threads.RegisterStore",
}


def _import_class(path: str) -> type:
    found = blackwell if path.startswith("blackwell.") else hopper
    for name in path.removeprefix("blackwell.").split("."):
        found = getattr(found, name)
    return found


def _promotes_with_scales(plan: Plan) -> bool:
    return plan.loop == "promoting" and any(plan.scale_lines)


def loader_class(plan: Plan) -> type:
    return _import_class(LOADERS["scaled" if _promotes_with_scales(plan) else plan.loader])


def loop_class(plan: Plan) -> type:
    loops = SPARSE_LOOPS if plan.form.metadata else LOOPS
    return _import_class(loops["scaling" if _promotes_with_scales(plan) else plan.loop])


def scheduler_class(plan: Plan) -> type:
    if plan.form.has_group_ends or has_own_maps(plan.form):
        return _import_class(SCHEDULERS["grouped"])
    has_triangular_operand = plan.form.a.is_triangle or plan.form.b.is_triangle
    return _import_class(SCHEDULERS["triangular_operand" if has_triangular_operand else plan.reduction])


def reduction_class(plan: Plan) -> type:
    return _import_class(REDUCTIONS[plan.reduction])


def store_class(plan: Plan) -> type:
    return _import_class(STORES[plan.store])
