"""Copies that run beside the thread that starts them: cp.async, bulk copies, and TMA."""

from __future__ import annotations

import _core

from ...copy_atom import CopyAtom, CopyOp, move_elements, run_address
from ...numeric import Int32, Uint16, bytes_for
from ...pointer import Pointer
from .. import LoadCacheMode

__deferred__ = {
    "tma": "CopyBulkTensorTileG2SMulticastOp CopyBulkTensorTileG2SOp CopyBulkTensorTileS2GOp"
    " CopyReduceBulkTensorTileS2GOp ReductionKind ReductionOp TmaInfo create_tma_multicast_mask make_tiled_tma_atom"
    " prefetch_descriptor tma_partition CopyBulkTensorTileG2SNonExecTrait"
    " CopyG2STileBaseOp TmaCopyOp",
    "descriptors": "copy_tensormap cp_fence_tma_desc_release fence_tma_desc_acquire fence_tma_desc_release"
    " update_tma_descriptor",
}


def _own_shared_space() -> tuple:
    """The space that a bulk load names for its own block's memory, and what that needs of the target. On sm_120, ptxas
    turns a load into shared::cluster into a call, and then ignores setmaxnreg."""
    is_blackwell = _core.target_has("launch_control")
    return "shared::cta" if is_blackwell else "shared::cluster", {"arch": "sm_90", "ptx": 86 if is_blackwell else 80}


class CopyG2SOp(CopyOp):
    """cp.async, from global to shared memory. Where the predicate is false it writes zeros."""

    def __init__(self, cache_mode: LoadCacheMode = LoadCacheMode.ALWAYS) -> None:
        self.cache_mode = cache_mode

    def layouts(self, bits: int) -> tuple:
        if bits not in ((128,) if self.cache_mode is LoadCacheMode.GLOBAL else (32, 64, 128)):
            _core.fail("layout", f"cp.async moves 32, 64 or 128 bits, and only 128 past the L1 cache, not {bits}")
        return super().layouts(bits)

    def issue(self, atom: CopyAtom, src: Pointer, sources: tuple, dst: Pointer, targets: tuple, guard: bool) -> None:
        size = bytes_for(len(sources), src.dtype)
        self._start(src, sources, dst, targets, None if guard is True else Int32(guard) * size)

    def issue_by_element(
        self, atom: CopyAtom, src: Pointer, sources: tuple, dst: Pointer, targets: tuple, flags: tuple
    ) -> None:
        """One instruction reads any number of leading elements, which is all that the edge of a tensor needs."""
        has_gap = any([later & ~earlier for earlier, later in zip(flags, flags[1:])])
        if not has_gap:
            self._start(src, sources, dst, targets, bytes_for(sum(map(Int32, flags)), src.dtype))
            return
        for source, target, flag in zip(sources, targets, flags):
            if src.dtype.bytes >= 4:
                CopyG2SOp().issue(atom, src, (source,), dst, (target,), flag)
            elif flag:  # narrower than any cp.async
                move_elements(src, (source,), dst, (target,))
            else:
                dst.write((target,), (0,))

    def _start(self, src: Pointer, sources: tuple, dst: Pointer, targets: tuple, bytes_read: Int32 | None) -> None:
        """It reads everything if `bytes_read` is None, and otherwise fills the rest of the destination with zeros."""
        size = bytes_for(len(sources), src.dtype)
        to, source = (
            run_address(dst, targets, "smem", "cp.async's destination"),
            run_address(src, sources, "gmem", "cp.async's source"),
        )
        mode = "cg" if self.cache_mode is LoadCacheMode.GLOBAL else "ca"
        text = f"cp.async.{mode}.shared.global [$0], [$1], {size}{'' if bytes_read is None else ', $2'};"
        _core.asm(text, to, source, 0 if bytes_read is None else bytes_read, arch="sm_80")


class _BulkOp(CopyOp):
    """Contiguous runs, each a multiple of 16 bytes. Without num_bits_per_copy, they are as long as the two layouts
    allow. Unlike TMA it is issued by every thread that calls it."""

    moves_any_run = True

    def _runs(self, src: Pointer, sources: tuple, dst: Pointer, targets: tuple, spaces: tuple) -> list:
        """The destination, the source and the bytes of each instruction."""
        constants = [[constant for _, constant in map(_core.split_offset, side)] for side in (sources, targets)]
        ends = [i for i in range(1, len(sources)) if any([side[i] != side[i - 1] + 1 for side in constants])]
        runs = []
        for start, end in zip([0, *ends], [*ends, len(sources)]):
            bits = (end - start) * src.dtype.width
            if bits % 128:
                _core.fail("layout", f"a bulk copy moves a multiple of 128 contiguous bits, not {bits}")
            to = run_address(dst, targets[start:end], spaces[1], "a bulk copy's destination")
            runs.append((to, run_address(src, sources[start:end], spaces[0], "a bulk copy's source"), bits // 8))
        return runs


class CopyBulkG2SOp(_BulkOp):
    """A bulk copy of contiguous bytes from global to shared memory, which the mbarrier at `mbar_ptr` counts."""

    def issue(
        self,
        atom: CopyAtom,
        src: Pointer,
        sources: tuple,
        dst: Pointer,
        targets: tuple,
        guard: bool,
        mbar_ptr: Pointer | None = None,
    ) -> None:
        if mbar_ptr is None:
            _core.fail("signature", "a bulk load needs mbar_ptr, the mbarrier that counts its bytes")
        space, needs = _own_shared_space()
        text = f"cp.async.bulk.{space}.global.mbarrier::complete_tx::bytes [$0], [$1], $2, [$3];"
        for run in self._runs(src, sources, dst, targets, ("gmem", "smem")):
            if guard:
                _core.asm(text, *run, mbar_ptr.address, **needs)


class CopyBulkG2SMulticastOp(_BulkOp):
    """A bulk load that writes to each block of the cluster in `mcast_mask`, and counts on the mbarrier of each."""

    def issue(
        self,
        atom: CopyAtom,
        src: Pointer,
        sources: tuple,
        dst: Pointer,
        targets: tuple,
        guard: bool,
        mbar_ptr: Pointer,
        mcast_mask: int,
    ) -> None:
        name = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
        text = f"{name} [$0], [$1], $2, [$3], $4;"
        for run in self._runs(src, sources, dst, targets, ("gmem", "smem")):
            if guard:
                _core.asm(text, *run, mbar_ptr.address, Uint16(mcast_mask), arch="sm_90", ptx=80)


class CopyBulkS2GOp(_BulkOp):
    """A bulk copy of contiguous bytes from shared to global memory, which joins the thread's bulk group."""

    def issue(self, atom: CopyAtom, src: Pointer, sources: tuple, dst: Pointer, targets: tuple, guard: bool) -> None:
        for run in self._runs(src, sources, dst, targets, ("smem", "gmem")):
            if guard:
                _core.asm("cp.async.bulk.global.shared::cta.bulk_group [$0], [$1], $2;", *run, arch="sm_90", ptx=80)


class CopyDsmemStoreOp(CopyOp):
    """st.async: registers go to the shared memory of a block of the cluster, and their bytes count on its mbarrier."""

    def layouts(self, bits: int) -> tuple:
        if bits not in (32, 64, 128):
            _core.fail("layout", f"st.async moves 32, 64 or 128 bits, not {bits}")
        return super().layouts(bits)

    def issue(
        self,
        atom: CopyAtom,
        src: Pointer,
        sources: tuple,
        dst: Pointer,
        targets: tuple,
        guard: bool,
        mbar_ptr: Pointer | None = None,
    ) -> None:
        if mbar_ptr is None:
            _core.fail("signature", "this store needs mbar_ptr, the mbarrier that counts its bytes")
        address = run_address(dst, targets, "dsmem" if dst.space == "dsmem" else "smem", "st.async's destination")
        if guard:
            words = _core.repack(src.read(sources), Int32)
            vector, values = (f".v{len(words)}", "{$1}") if len(words) > 1 else ("", "$1")
            text = f"st.async.weak.shared::cluster.mbarrier::complete_tx::bytes{vector}.b32 [$0], {values}, [$2];"
            _core.asm(text, Int32(address), words, Int32(mbar_ptr.address), arch="sm_90", ptx=81)
