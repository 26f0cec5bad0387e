"""Each check reports a faulty kernel at the right lines, whatever the seed, and accepts it once mended.

In a kernel, `a => b` on a line is the faulty text and the mended one. FAULT marks the line of the error and OTHER that
of the other party; for a race, either may come first.
"""

import re
from ctypes import c_void_p
from types import SimpleNamespace

import numpy as np
import pytest
from sim.harness import Device, Fault, kernel

pytestmark = pytest.mark.sim_only

PRELUDE = """mad.lo.u32 %r1, %t, 4, %s; xor.b32 %r2, %r1, 128; xor.b32 %r3, %r1, 4; add.u32 %r4, %s, 4096;
mad.wide.u32 %d1, %t, 4, %in; mad.wide.u32 %d2, %t, 4, %out; setp.eq.u32 %p0, %t, 0; setp.lt.u32 %p1, %t, 32;
setp.eq.u32 %p2, %b, 0; setp.lt.u32 %p3, %t, 16; xor.b32 %r5, %b, 1;
"""
WAIT = "{ W: mbarrier.try_wait.parity.shared.b64 %p7, [%r4], 0; @!%p7 bra W; }"
GATE = "@%p0 mbarrier.init.shared.b64 [%r4], 1; bar.sync 0;"
LOAD = "@%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%s], [%in], 256, [%r4];"
EXPECT = "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [%r4], "
STORE = "@%p0 cp.async.bulk.global.shared::cta.bulk_group [%out], [%s], 256; cp.async.bulk.commit_group;"
FILL = "st.shared.b32 [%r1], %t; fence.proxy.async; bar.sync 0;"
MEET = "barrier.cluster.arrive; barrier.cluster.wait;"
MMA = "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r10, %r11, %r12, %r13}, %d5, %d5, 0, 1, 1, 0, 0;"
BEFORE_MMA = f"bfe.u32 %r9, %s, 4, 14; cvt.u64.u32 %d5, %r9; {FILL}"
MMA_WAIT = "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
MESSAGE = """@!%p0 exit; @%p2 bra READ;
st.global.b32 [%out], 5; // OTHER
{release}
exit;
READ: {{ W: {acquire} %r9, [%in+4]; setp.ne.u32 %p7, %r9, 77; @%p7 bra W; }}
ld.global.b32 %r9, [%out]; // FAULT"""
PUBLISH, ACQUIRE = "st.release.gpu.b32 [%in+4], 77;", "ld.acquire.gpu.b32"
PAIR, WARPGROUP = {"grid": 2, "cluster": 2}, {"block": 128}

CASES = {
    "past the end": ("bounds", "offset 1024 of the 1024-byte allocation", {}, """
        ld.global.b32 %r9, [%d1+772]; => ld.global.b32 %r9, [%d1+768]; // FAULT"""),
    "before the start": ("bounds", "offset -4 of", {}, "st.global.b32 [%d2+-4], 1; => // FAULT"),
    "null": ("bounds", "address 0x0 ", {}, "mov.b64 %d9, 0; ld.b32 %r9, [%d9]; => // FAULT"),
    "past shared memory": ("bounds", "dynamic shared memory, which has 4104", {}, """
        st.shared.b32 [%r4+8], 1; => st.shared.b32 [%r4+4], 1; // FAULT"""),
    "past a tagged tensor": ("bounds", "offset 252 of the shared tensor 'my tile'", {}, """
        st.shared.b32 [%r1+8], 1; // dirk.shared my tile 8 252 => st.shared.b32 [%r1+8], 1; // dirk.shared a 8 256"""),
    "past local memory": ("bounds", "local array 'a'", {}, ".local .b32 a[4]; st.local.b32 [a+16], 1; => // FAULT"),
    "misaligned": ("alignment", "multiple of 8", {}, "ld.global.v2.b32 {%r8, %r9}, [%d1]; => // FAULT"),
    "global as shared": ("address-space", "not a shared", {}, "ld.shared.b32 %r9, [%in]; => // FAULT"),
    "unwritten shared": ("uninitialized", "never written", {}, """
        ld.shared.b32 %r9, [%r1]; // OTHER
        add.f32 %r9, %r9, %r9; st.shared.b32 [%r1], %r9; mov.b32 %r10, %r9;
        st.global.b32 [%d2], %r10; => selp.b32 %r10, %r10, 3, 0; st.global.b32 [%d2], %r10; // FAULT"""),
    "unwritten global": ("uninitialized", "'bra'", {}, """
        ld.global.b32 %r9, [%d2]; => ld.global.b32 %r9, [%d1]; // OTHER
        setp.eq.u32 %p7, %r9, 0;
        @%p7 bra END; END: // FAULT"""),
    "discarded": ("uninitialized", "never written", {}, """
        @%p0 discard.global.L2 [%in], 128; bar.sync 0;
        ld.global.b32 %r9, [%in+124]; => ld.global.b32 %r9, [%in+128]; // OTHER
        st.global.b32 [%d2], %r9; // FAULT"""),
    "discarded too soon": ("race", "races with a", {}, """
        ld.global.b32 %r9, [%d1]; // OTHER
        => bar.sync 0;
        @%p0 discard.global.L2 [%in], 128; // FAULT"""),
    "unwritten half": ("uninitialized", "never written", {}, """
        st.shared.b16 [%r1], 1; ld.shared.b32 %r9, [%r1]; add.f16x2 %r9, %r9, %r9; mov.b32 {%h0, %h1}, %r9;
        st.global.b16 [%d2], %h1; => st.global.b16 [%d2], %h0; // FAULT"""),
    "unset register": ("uninitialized", "nothing has set", {}, """
        @%p1 mov.b32 %r9, 0; => mov.b32 %r9, 0;
        add.u32 %r9, %r9, %s; st.shared.b32 [%r9], 1; // FAULT"""),
    "read after write": ("race", "races with a", {}, """
        st.shared.b32 [%r1], %t; // OTHER
        => bar.sync 0;
        ld.shared.b32 %r9, [%r2]; // FAULT"""),
    "write after one of several reads": ("race", "races with a", WARPGROUP, f"""
        {FILL} shr.u32 %r8, %t, 5; setp.ne.u32 %p7, %r8, 2;
        ld.shared.b32 %r9, [%s]; // OTHER
        @%p7 bar.sync 1, 96; => bar.sync 1;
        @%p0 st.shared.b32 [%s], 9; // FAULT"""),
    "lanes of one warp": ("race", "races with a", {}, """
        st.shared.b32 [%r1], %t; // OTHER
        => bar.warp.sync -1;
        ld.shared.b32 %r9, [%r3]; // FAULT"""),
    "different values to one place": ("race", "write", {}, """
        st.shared.b32 [%s], %t; => st.shared.b32 [%s], 7; bar.warp.sync -1; ld.shared.b32 %r9, [%s]; // FAULT"""),
    "neighbouring bytes": ("race", "write", {"grid": 2}, """
        mad.wide.u32 %d9, %b, 1, %d2;
        st.global.b8 [%d2], %b; => st.global.b8 [%d9], %b; // FAULT"""),
    "atomic and plain": ("race", "atomic update", {"grid": 2}, """
        red.global.add.u32 [%in], 1; // OTHER
        ld.global.b32 %r9, [%in]; => ld.relaxed.gpu.global.b32 %r9, [%in]; // FAULT"""),
    "no release": ("race", "read", {"grid": 2}, MESSAGE.format(
        release="=> fence.acq_rel.gpu;\nst.relaxed.gpu.b32 [%in+4], 77;", acquire=ACQUIRE)),
    "narrow release": ("race", "read", {"grid": 2}, MESSAGE.format(
        release=f"{PUBLISH.replace('gpu', 'cta')} => {PUBLISH}", acquire=ACQUIRE)),
    "no acquire": ("race", "read", {"grid": 2}, MESSAGE.format(release=PUBLISH, acquire="ld.relaxed.gpu.b32").replace(
        "ld.global", "=> fence.acq_rel.gpu;\nld.global")),
    "cluster memory": ("race", "races with a", PAIR, f"""
        {MEET} mapa.shared::cluster.u32 %r8, %r1, %r5;
        st.shared::cluster.b32 [%r8], %t; // OTHER
        barrier.cluster.arrive.relaxed; barrier.cluster.wait; => {MEET}
        ld.shared.b32 %r9, [%r1]; // FAULT"""),
    "peer not started": ("race", "may not have started", PAIR, f"""
        => {MEET}
        mapa.shared::cluster.u32 %r8, %r1, %r5; st.shared::cluster.b32 [%r8], %t; // FAULT
        {MEET}"""),
    "peer has left": ("race", "exited", PAIR, f"""
        {MEET} mapa.shared::cluster.u32 %r8, %r1, %r5;
        st.shared::cluster.b32 [%r8], %t; // FAULT
        => barrier.cluster.arrive.relaxed; barrier.cluster.wait;"""),
    "cp.async unwaited": ("race", "end of an asynchronous write", {}, """
        cp.async.ca.shared.global [%r1], [%d1], 4; cp.async.commit_group; // OTHER
        cp.async.wait_group 1; => cp.async.commit_group; cp.async.wait_group 1;
        ld.shared.b32 %r9, [%r1]; // FAULT"""),
    "bulk load unwaited": ("race", "asynchronous write", {}, f"""
        {GATE} {EXPECT} 256;
        {LOAD} // OTHER
        bar.sync 0; => {WAIT}
        ld.shared.b32 %r9, [%r1]; // FAULT"""),
    "source overwritten": ("race", "end of an asynchronous read", {}, f"""
        {FILL}
        {STORE} // OTHER
        bar.sync 0; => cp.async.bulk.wait_group.read 0; bar.sync 0;
        st.shared.b32 [%r1], 99; // FAULT
        cp.async.bulk.wait_group.read 0;"""),
    "store only read": ("race", "end of an asynchronous write", {}, f"""
        {FILL}
        {STORE} // OTHER
        cp.async.bulk.wait_group.read 0; => cp.async.bulk.wait_group 0;
        bar.sync 0; ld.global.b32 %r9, [%d2]; // FAULT"""),
    "exit during a store": ("race", "block exits", {}, f"""
        {FILL}
        {STORE} // FAULT
        => cp.async.bulk.wait_group.read 0;"""),
    "no proxy fence": ("race", "no fence.proxy.async", {}, f"""
        st.shared.b32 [%r1], %t; // OTHER
        @%p1 fence.proxy.async; bar.sync 0; => bar.sync 0; @%p0 fence.proxy.async;
        {STORE} cp.async.bulk.wait_group 0; // FAULT"""),
    "read then TMA overwrite": ("race", "no fence.proxy.async", {}, f"""
        {GATE} {FILL}
        ld.shared.b32 %r9, [%r1]; // OTHER
        => fence.proxy.async;
        bar.sync 0; {EXPECT} 256; {LOAD} {WAIT} // FAULT"""),
    "pending accumulator": ("race", "wgmma still holds", WARPGROUP, f"""
        {BEFORE_MMA} wgmma.fence.sync.aligned;
        {MMA} mov.b32 %r20, %r10; // OTHER
        => {MMA_WAIT}
        st.global.b32 [%d2], %r20; // FAULT"""),
    "wgmma operand overwritten": ("race", "end of an asynchronous read", WARPGROUP, f"""
        {BEFORE_MMA} wgmma.fence.sync.aligned;
        {MMA} // OTHER
        bar.sync 0; => {MMA_WAIT}
        st.shared.b32 [%r1], 1000; // FAULT"""),
    "no wgmma fence": ("race", "wgmma.fence", WARPGROUP, f"""
        {BEFORE_MMA} wgmma.fence.sync.aligned; {MMA} {MMA_WAIT} add.f32 %r10, %r10, %r11;
        => wgmma.fence.sync.aligned;
        {MMA} {MMA_WAIT} // FAULT"""),
    "mbarrier uninitialised": ("barrier", "not initialised", {}, f"""
        => {GATE}
        @%p0 mbarrier.arrive.shared.b64 _, [%r4]; // FAULT"""),
    "over-arrived": ("barrier", "one arrival too many", {}, f"""
        {GATE} // OTHER
        @%p3 mbarrier.arrive.shared.b64 _, [%r4]; => @%p0 mbarrier.arrive.shared.b64 _, [%r4]; // FAULT"""),
    "too few bytes expected": ("barrier", "more bytes", {}, f"""
        {GATE} {EXPECT} 240; => {GATE} {EXPECT} 256;
        {LOAD} {WAIT} // FAULT"""),
    "too many bytes expected": ("deadlock", "phase 0 .* 0 of 1 arrivals and 16 bytes outstanding", {}, f"""
        {GATE} {EXPECT} 272; => {GATE} {EXPECT} 256;
        {LOAD} {WAIT} // FAULT"""),
    "counts disagree": ("barrier", "where others expect", {}, """
        @%p1 bar.sync 1, 96; => @%p1 bar.sync 1, 64; // OTHER
        @!%p1 bar.sync 1, 64; // FAULT"""),
    "different barriers": ("deadlock", "1 of 2 warps outstanding", {}, """
        @%p1 bar.sync 1; // FAULT
        @!%p1 bar.sync 2; => @!%p1 bar.sync 1; // OTHER"""),
    "barrier skipped": ("divergence", "part of the block", {}, """
        @!%p3 bra SKIP; => @!%p3 exit;
        bar.sync 0; // FAULT
        SKIP: st.global.b32 [%d2], 1; // OTHER"""),
    "part of a warp": ("divergence", "part of the warp", {}, """
        @%p3 bar.sync 0; => @%p3 barrier.sync 0; // FAULT
        @!%p3 bar.sync 0; => @!%p3 barrier.sync 0; // OTHER"""),
    "matrix with exited lanes": ("divergence", "whole warp", {}, f"""
        {FILL} @%p3 exit; => {FILL}
        ldmatrix.sync.aligned.m8n8.x1.shared.b16 {{%r9}}, [%s]; // FAULT"""),
    "outside the member mask": ("divergence", "member mask", {"block": 32}, """
        shfl.sync.idx.b32 %r9, %t, 0, 31, 0xFFFF; => @%p3 shfl.sync.idx.b32 %r9, %t, 0, 31, 0xFFFF; // FAULT"""),
    "half a warpgroup": ("divergence", "other warps of the warpgroup", WARPGROUP, f"""
        {BEFORE_MMA} @%p1 exit; => {BEFORE_MMA}
        wgmma.fence.sync.aligned; {MMA} {MMA_WAIT} // FAULT"""),
    "registers overdrawn": ("deadlock", "for registers", {"block": 384}, """
        setp.lt.u32 %p7, %t, 128; @%p7 setmaxnreg.dec.sync.aligned.u32 40;
        @!%p7 setmaxnreg.inc.sync.aligned.u32 240; => @!%p7 setmaxnreg.inc.sync.aligned.u32 232; // FAULT"""),
    "flag never set": ("deadlock", "memory that nothing will change", {"grid": 2}, """
        => @!%p2 st.volatile.global.b32 [%in], 77;
        W: ld.volatile.global.b32 %r9, [%in]; setp.ne.u32 %p7, %r9, 77; @%p7 bra W; // FAULT"""),
    "trap": ("trap", "stopped itself", {}, "@%p0 trap; => // FAULT"),
}  # fmt: skip


def variant(body, mended):
    return kernel(PRELUDE + re.sub(r"(?m)^.*=>" if mended else r"=>.*?(?=// [FO]|$)", "", body, flags=re.MULTILINE))


def run(ptx, seed=0, **launch):
    with Device(seed=seed) as device:
        arguments = device.put(np.arange(256, dtype="u4")), device.empty(256, "u4")
        device.run(ptx, *arguments, **{"block": 64, "shared": 4104, **launch})


@pytest.mark.parametrize("name", CASES)
def test_check(name):
    kind, message, launch, body = CASES[name]
    faulty = variant(body, mended=False)
    marked = {n for n, line in enumerate(faulty.splitlines(), 1) if re.search("// (FAULT|OTHER|dirk)", line)}
    for seed in range(6):
        run(variant(body, mended=True), seed, **launch)
        with pytest.raises(Fault, match=rf"^test.ptx:\d+:\d+: error: .*{message}.* thread \(.*\[{kind}\]\n") as fault:
            run(faulty, seed, **launch)
        named = [int(line) for line in re.findall(r"(?m)^test.ptx:(\d+)", str(fault.value))]
        assert named[0] in marked
        assert marked <= set(named)
        assert str(fault.value).count("error:") == 1


def test_freed_memory():
    with Device() as device:
        array = device.put(np.zeros(4, "u4"))
        array.free()
        with pytest.raises(Fault, match=r"which was freed .*\[freed\]"):
            device.run(kernel("ld.global.b32 %r0, [%in];"), array, array)


def test_a_host_pointer_is_not_followed():
    host = np.zeros(4, "u4")
    with Device() as device, pytest.raises(Fault, match=r"host's.*\[address-space\]"):
        device.run(kernel("st.b32 [%in], 1;"), *[np.uint64(host.ctypes.data)] * 2)
    assert not host.any()


# Each block counts itself in, waits for all the others, and reads its neighbour's cell.
GRID_BARRIER = kernel("""mov.u32 %r0, %nctaid.x; mad.wide.u32 %d0, %b, 4, %out; st.global.b32 [%d0], %b; bar.sync 0;
setp.ne.u32 %p0, %t, 0; @%p0 bra MET; red.release.gpu.add.u32 [%in], 1;
W: ld.acquire.gpu.b32 %r1, [%in]; setp.lt.u32 %p1, %r1, %r0; @%p1 bra W;
MET: bar.sync 0; add.u32 %r1, %b, 1; rem.u32 %r1, %r1, %r0; mad.wide.u32 %d1, %r1, 4, %out; ld.global.b32 %r2, [%d1];
@!%p0 red.add.u32 [%in+4], %r2;""")


def test_blocks_wait_for_each_other_as_far_as_they_fit():
    with Device(sms=70) as device:
        counters = device.put(np.zeros(2, "u4"))
        device.run(GRID_BARRIER, counters, device.empty(70, "u4"), grid=70, block=64, shared=200000)
        assert counters.get().tolist() == [70, sum(range(70))]
        with pytest.raises(Fault, match=r"(?s)\[deadlock\].*1 of the launch's blocks cannot start"):
            device.run(GRID_BARRIER, device.put(np.zeros(2, "u4")), device.empty(71, "u4"), grid=71, shared=200000)


WRITER = kernel("st.global.b32 [%out], 5; bar.warp.sync -1; st.release.gpu.b32 [%in], 1;")
READER = "ld.global.b32 %r0, [%out]; st.global.b32 [%out+4], %r0;"


@pytest.mark.parametrize(("streams", "races"), [((1, 1), False), ((1, 0), False), ((0, 2), False), ((1, 2), True)])
def test_streams_order_launches(streams, races):
    with Device() as device:
        arguments = device.put(np.zeros(1, "u4")), device.put(np.zeros(2, "u4"))
        device.launch(WRITER, *arguments, stream=streams[0])
        device.launch(kernel(READER), *arguments, stream=streams[1])
        if races:
            with pytest.raises(Fault, match=r"another stream.*\[race\]"):
                device.synchronize()
        else:
            assert arguments[1].get().tolist() == [5, 5]


def test_a_launch_can_wait_for_a_later_one_on_another_stream():
    waiter = kernel("W: ld.acquire.gpu.b32 %r1, [%in]; setp.eq.u32 %p1, %r1, 0; @%p1 bra W;" + READER)
    with Device() as device:
        arguments = device.put(np.zeros(1, "u4")), device.put(np.zeros(2, "u4"))
        device.launch(waiter, *arguments, stream=1)
        device.launch(WRITER, *arguments, stream=2)
        assert arguments[1].get().tolist() == [5, 5]


def test_a_dependent_launch_must_wait_before_it_reads():
    with Device() as device:
        arguments = device.put(np.zeros(1, "u4")), device.put(np.zeros(2, "u4"))
        device.launch(WRITER, *arguments)
        device.run(kernel("griddepcontrol.wait;" + READER), *arguments, dependent=True)
        device.launch(WRITER, *arguments)
        with pytest.raises(Fault, match=r"griddepcontrol.wait must come first"):
            device.run(kernel(READER), *arguments, dependent=True)


def test_the_seed_decides_the_schedule():
    tickets = kernel("atom.add.u32 %r0, [%in], 1; mad.wide.u32 %d0, %t, 4, %out; st.b32 [%d0], %r0;")

    def order(seed):
        with Device(seed=seed) as device:
            out = device.empty(1024, "u4")
            device.run(tickets, device.put(np.zeros(1, "u4")), out, block=1024)
            return tuple(out.get())

    orders = [order(seed) for seed in range(5)]
    assert orders == [order(seed) for seed in range(5)]
    assert len(set(orders)) > 1


def test_a_huge_allocation_costs_only_what_is_touched():
    far = kernel("add.u64 %d0, %in, 0x280000000; st.b32 [%d0], 7; bar.sync 0; ld.b32 %r0, [%d0]; st.b32 [%out], %r0;")
    with Device() as device:
        out = device.empty(1, "u4")
        device.run(far, device.empty(3 << 30, "u4"), out)
        assert out.get()[0] == 7


def test_a_fault_in_the_library_is_put_at_the_line_that_called_it(tmp_path):
    script = tmp_path / "user.py"
    script.write_text("def kernel():\n    helper()\ndef helper():\n    cute.copy(a, b)\n")
    ptx = kernel(""".loc 1 2 5
.loc 1 4 5, function_name $L__info_string0, inlined_at 1 2 5
.loc 2 90 9, function_name $L__info_string0, inlined_at 1 4 5
trap;""")
    with pytest.raises(Fault) as fault:
        run(ptx + f'.file 1 "{script}"\n.file 2 "<dirk>/cute/copy.py"\n', block=1)
    assert str(fault.value).splitlines() == [
        f"{script}:4:5: error: the kernel stopped itself with 'trap' (in 'k', block (0,0,0), thread (0,0,0)) [trap]",
        "        cute.copy(a, b)",
        "        ^",
        f"{script}:2:5: note: called from here",
        "        helper()",
        "        ^",
    ]


def test_a_kernel_goes_on_after_a_bulk_store_of_garbage():
    body = """setp.ne.u32 %p0, %t, 0; @%p0 ret;
        cp.async.bulk.global.shared::cta.bulk_group [%out], [%s], 16;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
        ld.global.u32 %r0, [%out]; st.global.u32 [%out+16], %r0; st.global.u32 [%out+20], 7;"""
    with Device("sim") as device:
        out = device.empty(6, "u4")
        with pytest.raises(Fault, match="this stores byte 0 of dynamic shared memory") as caught:
            device.run(kernel(body), out, out, shared=16)
        assert str(caught.value).count("error:") == 1 and out.get()[5] == 7


def test_only_a_store_may_use_a_map_whose_base_lies_before_its_tensor():
    """The map's last four rows are the tensor's."""
    load = f"""{GATE} {EXPECT}256;
        @%p0 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%s], [%map0, {{0, 2}}], [%r4];
        {WAIT}"""
    store = f"""{FILL} @%p0 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map0, {{0, 2}}], [%s];
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
    with Device("sim") as device:
        array = device.put(np.zeros((4, 16), "u4"))
        early = SimpleNamespace(pointer=c_void_p(array.pointer.value - 128), shape=(6, 16), dtype=array.dtype)
        inside, before = (device.map(tensor, "u32", (4, 16)) for tensor in (array, early))
        launch = {"block": 64, "shared": 4104}
        device.run(kernel(PRELUDE + store, 1), array, array, before, **launch)
        assert array.get().ravel().tolist() == list(range(64))
        device.run(kernel(PRELUDE + load, 1), array, array, inside, **launch)
        with pytest.raises(Fault, match=r"base, 0x\w+, is in no allocation.*\[bounds\]"):
            device.run(kernel(PRELUDE + load, 1), array, array, before, **launch)
