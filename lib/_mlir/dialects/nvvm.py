"""Single instructions. Those that the primitives spell alike are found there."""

from __future__ import annotations

from _core import asm
from dirk import Boolean, Int32, Int64
from dirk.cute import arch
from dirk.experimental import primitives


def _without_result_type(function: object) -> object:
    """Older versions take the result's type first, or as `res`."""

    def call(*operands: object, res: type | None = None, **named: object) -> object:
        if operands and isinstance(operands[0], type):
            res, *operands = operands
        result = function(*operands, **named)
        return result if res is None else result.bitcast(res) if result.width == res.width else res(result)

    return call


def _extreme(function: object) -> object:
    def extreme(a: object, b: object, c: object = None, **modes: bool) -> object:
        result = function(a, b, **modes)
        return result if c is None else function(result, c, **modes)

    return _without_result_type(extreme)


def _special_register(name: str, dtype: type) -> object:
    return _without_result_type(lambda: arch.special_register(name, dtype))


fmax, fmin = _extreme(arch.fmax), _extreme(arch.fmin)
atomicrmw, elect_sync, redux_sync, shfl_sync, vote_sync, match_sync = [
    _without_result_type(getattr(primitives, name))
    for name in ("atomicrmw", "elect_sync", "redux_sync", "shfl_sync", "vote_sync", "match_sync")
]
read_ptx_sreg_smid, read_ptx_sreg_nsmid, read_ptx_sreg_laneid, read_ptx_sreg_warpid, read_ptx_sreg_clock = [
    _special_register(name, Int32) for name in ("smid", "nsmid", "laneid", "warpid", "clock")
]
read_ptx_sreg_clock64, read_ptx_sreg_globaltimer = [
    _special_register(name, Int64) for name in ("clock64", "globaltimer")
]
cp_async_mbarrier_arrive_shared, prefetch = primitives.cp_async_mbarrier_arrive, arch.prefetch
AtomicOpKind, MemOrderKind, MemScopeKind = primitives.AtomicOp, primitives.MemOrder, primitives.MemScope
ReduxKind, CTAGroupKind, RoundingModeKind = primitives.ReductionKind, primitives.CTAGroup, primitives.FPRoundingMode
ProxyKind, ShflKind = arch.ProxyKind, primitives.Shfl


class TMALoadMode:
    TILE = "tile"


def CpAsyncBulkTensorGlobalToSharedClusterOp(
    dstMem: Int32,
    tmaDescriptor: Int64,
    coordinates: list,
    mbar: Int32,
    im2colOffsets: list,
    predicate: Boolean | None = None,
    mode: str = TMALoadMode.TILE,
) -> None:
    if im2colOffsets:
        raise NotImplementedError("TMA's im2col mode is not supported")
    name = f"cp.async.bulk.tensor.{len(coordinates)}d.shared::cluster.global.{mode}.mbarrier::complete_tx::bytes"
    if predicate is None or predicate:
        asm(f"{name} [$0], [$1, {{$2}}], [$3];", dstMem, tmaDescriptor, coordinates, mbar, arch="sm_90", ptx=80)


def mbarrier_try_wait_parity_timelimit(addr: Int32, phase: Int32, ticks: Int32) -> Boolean:
    text = "mbarrier.try_wait.parity.shared.b64 $0, [$1], $2, $3;"
    return asm(text, Int32(addr), Int32(phase), Int32(ticks), result=Boolean, arch="sm_90")
