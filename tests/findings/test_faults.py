"""A run goes on after a fault, and reports each distinct one once. Suppressions and the filter by kernel."""

import re
from pathlib import Path

import numpy as np
import pytest
from sim.harness import Device, Fault, kernel

pytestmark = pytest.mark.sim_only
HERE = Path(__file__).resolve().parent
PTX = (HERE / "faults.ptx").read_text()
SOURCE = (HERE / "faults.cu").read_text()
NAMES = re.findall(r"^__global__ void (\w+)", SOURCE, re.M)


def mangled(name):
    return re.search(rf"\.entry (\w*\d{name}\w*)", PTX)[1]


def launch(device, name):
    arrays = device.put(np.arange(128, dtype="i4")), device.empty(128, "i4")
    device.launch(PTX, *arrays, kernel=mangled(name), grid=2, block=64)
    return arrays[1]


def report_of(name, **options):
    with Device(**options) as device:
        launch(device, name)
        try:
            device.synchronize()
        except Fault as fault:
            return str(fault)
    return ""


def kinds(report):
    return re.findall(r"error: .* \[([\w-]+)\]$", report, re.M)


@pytest.fixture(autouse=True)
def _beside_the_source(monkeypatch):
    monkeypatch.chdir(HERE)


@pytest.mark.parametrize("name", NAMES)
def test_each_fault_is_reported_once_and_its_consequences_are_not(name):
    end = re.compile(r"^}|}$", re.M).search(SOURCE, SOURCE.index(f"void {name}(")).end()
    start = SOURCE.index("__device__") if name == "one_helper_two_callers" else SOURCE.index(f"void {name}(")
    marks = list(re.compile(r"FAULT\((\w+)\)").finditer(SOURCE, start, end))
    for seed in range(3):
        report = report_of(name, seed=seed)
        assert sorted(kinds(report)) == sorted(mark[1] for mark in marks), report
        assert all(f"faults.cu:{len(SOURCE[: mark.start()].splitlines())}:" in report for mark in marks), report


def test_names_are_the_programmers():
    report = report_of("three_faults")
    assert "(in 'demo::three_faults<64>(int const*, int*)', " in report and "_Z" not in report
    assert "of the shared variable 'cells'" in report
    assert "passed as argument 1 'table'" in report and "passed as argument 2 'results'" in report
    assert "passed as argument 2 'unwritten'" in report_of("garbage_has_two_uses")


def test_a_read_that_finds_memory_unwritten_leads_its_race():
    assert re.match(r"faults.cu:27:5: error: this read races with a write", report_of("missing_barrier"))


def test_a_failed_assertion_after_a_fault_is_its_note():
    assert "note: perhaps as a result, the kernel ended here: the assertion" in report_of("assertion_follows")


def test_the_lines_that_llvm_makes_up_inside_inline_assembly_are_passed_over():
    body = ".loc 1 6 12\n// begin inline asm\n.loc 1 6 12\nmov.u32 %r0, 0;\n.loc 1 7 12\nld.b32 %r0, [%in+4];\n"
    body += "// end inline asm\n.loc 1 8 12\nld.b32 %r0, [%in+4];"
    with Device() as device, pytest.raises(Fault) as fault:
        device.run(kernel(body) + '.file 1 "a.py"', *[device.empty(1, "i4")] * 2)
    assert re.findall(r"a.py:(\d+):", str(fault.value)) == ["6", "8"]


def test_every_wait_fails_for_a_fault_that_repeats():
    with Device() as device:
        for _ in range(2):
            launch(device, "unrolled")
            with pytest.raises(Fault, match="bounds"):
                device.synchronize()


def test_printing_goes_on_to_later_kernels_and_fails_no_wait(capfd):
    with Device(faults="print") as device:
        for name in ["unrolled", "race_and_lost_barrier"] * 2:
            launch(device, name)
        assert launch(device, "sound").get().tolist() == list(range(128))
    assert kinds(capfd.readouterr().err) == ["bounds", "race", "divergence"]


def test_what_an_ended_kernel_left_unwritten_is_no_further_fault(capfd):
    with Device(faults="print") as device:
        middle, last = device.empty(1, "i4"), device.empty(1, "i4")
        device.launch(kernel("trap;"), middle, middle, block=1)
        device.run(kernel("ld.b32 %r0, [%in]; st.b32 [%out], %r0;"), middle, last, block=1)
    assert kinds(capfd.readouterr().err) == ["trap"]


def test_a_loop_that_runs_off_its_array_is_ended():
    with Device() as device, pytest.raises(Fault, match=r"(?s)\[bounds\].*the kernel ended here") as fault:
        array = device.put(np.zeros(4, "i4"))
        device.run(kernel("again: ld.b32 %r0, [%in]; add.u64 %in, %in, 4; bra again;"), array, array)
    assert kinds(str(fault.value)) == ["bounds"]


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("race faults.cu", ["bounds", "bounds"]),
        ("race faults.cu:15", ["bounds", "bounds"]),
        ("race faults.cu:16", ["bounds", "bounds"]),
        ("race faults.cu:17\nbounds other.cu\nbounds aults.cu", ["race", "bounds", "bounds"]),
        ("\ufeff# known\r\n\r\n  bounds\t*.cu:17  # padding\r\nrace *", ["bounds"]),
        ("* faults.cu:16-18", []),
    ],
)
def test_suppressions(tmp_path, text, left):
    (tmp_path / "known").write_bytes(text.encode())
    assert kinds(report_of("three_faults", suppressions=tmp_path / "known")) == left


def test_a_store_that_outlives_its_block_can_be_passed_over(tmp_path):
    (tmp_path / "known").write_text("race *")
    body = """mad.lo.u32 %r1, %t, 4, %s; mad.lo.u32 %r2, %b, 100, %t; st.shared.b32 [%r1], %r2;
    fence.proxy.async; bar.sync 0; setp.ne.u32 %p0, %t, 0; @%p0 exit; mad.wide.u32 %d0, %b, 128, %out;
    cp.async.bulk.global.shared::cta.bulk_group [%d0], [%s], 128; cp.async.bulk.commit_group;"""
    with Device(suppressions=tmp_path / "known") as device:
        out = device.empty(96, "u4")
        device.run(kernel(body), out, out, grid=3, block=32, shared=128)
        assert out.get().tolist() == [100 * block + thread for block in range(3) for thread in range(32)]


def test_a_fault_that_ends_its_kernel_is_never_passed_over(tmp_path):
    (tmp_path / "known").write_text("* *")
    assert kinds(report_of("race_and_lost_barrier", suppressions=tmp_path / "known")) == ["divergence"]
    assert kinds(report_of("assertion_follows", kernels="sound")) == ["trap"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nraces a.cu", "known:2:1: error: a suppression starts with one of race "),
        ("race", "known:1:1: error: expected a file"),
        ("race a.cu:x", "known:1:11: error: expected a line"),
        ("race a.cu:9-3", "known:1:11: error: expected a line"),
    ],
)
def test_a_bad_suppression_is_refused_at_its_line(tmp_path, text, message):
    (tmp_path / "known").write_text(text)
    with pytest.raises(Fault, match=message):
        Device(suppressions=tmp_path / "known")


@pytest.mark.parametrize(
    ("patterns", "is_chosen"),
    [
        ("three_faults", True),
        ("sound,demo::three*", True),
        ("three_faults<64>", True),
        ("-sound", True),
        ("three", False),
        ("three_faults<32>", False),
        ("demo::*,-three_faults", False),
    ],
)
def test_the_filter_by_kernel(patterns, is_chosen):
    assert len(kinds(report_of("three_faults", kernels=patterns))) == 3 * is_chosen
