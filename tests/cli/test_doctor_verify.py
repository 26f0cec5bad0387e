"""dirk doctor --verify."""

import getpass
import re
import socket

import pytest
from tools import mock_driver

pytestmark = pytest.mark.sim_only


def lines_of(report, verdict):
    return {line.split(None, 1)[1] for line in report.splitlines() if line.startswith(f"{verdict} ")}


def test_every_probe_runs_on_some_card(dirk):
    cards = ("sim", "sim:b200", "sim:rtx5090")
    reports = [dirk("doctor", "--verify=probes", f"--device={card}", "-o", "-").stdout for card in cards]
    assert not set.intersection(*[lines_of(report, "skipped") for report in reports])
    for report, own, other in zip(reports, ("WGMMA", "UMMA", "kind::mxf4nvf4"), ("UMMA", "WGMMA", "UMMA"), strict=True):
        assert any(own in line for line in lines_of(report, "passed"))
        assert not any(other in line for line in lines_of(report, "passed"))


def test_a_real_card_is_also_tried_with_the_kernels_that_are_not_its_default(dirk, tmp_path):
    env = {**mock_driver(tmp_path), "MOCK_CARD": "sim:b200", "DIRK_TUNING": str(tmp_path / "secret")}
    (tmp_path / "dirk-verify.txt").write_text("earlier")
    result = dirk("doctor", "--verify", "--count=1", "--seed=3", env=env, cwd=tmp_path)
    assert "The report is in dirk-verify-2.txt" in result.stdout
    assert (tmp_path / "dirk-verify.txt").read_text() == "earlier"
    report = (tmp_path / "dirk-verify-2.txt").read_text()
    assert re.search(r"passed +dirk profile .* --arch=sm_100a\n +dirk_sm100_tensorop_s128x", report)
    assert not [word for word in (str(tmp_path), socket.gethostname(), getpass.getuser()) if word in report]


def test_a_problems_line_runs_it_again(dirk):
    report = dirk("doctor", "--verify=problems", "--count=20", "--device=sim", "-o", "-").stdout
    assert re.search(r"Problems +20 passed", report)
    command, kernel = re.search(r"passed +dirk (profile .*)\n +(\w+)", report).groups()
    assert f"{kernel},passed" in dirk(*command.split(), "--device=sim").stdout


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--count=3"], 2, "need --verify"),
        (["--verify=some"], 2, "problems, probes or all"),
        (["--verify", "--count=0"], 2, "--count must be from 1"),
        (["--verify", "--device=card"], 2, "--device must be"),
        (["--verify", "--device=sim", "-o", "/no/such/folder/report"], 1, "/no/such/folder"),
    ],
)
def test_bad_usage(dirk, words, status, message):
    assert message in dirk("doctor", *words, status=status).stderr


@pytest.mark.parametrize(
    ("fault", "remark"),
    [("kernel-fault", "a kernel failed on the GPU"), ("kernel-crash", "it ended its process: Aborted")],
)
def test_it_goes_on_after_a_fault(dirk, faulty_driver, tmp_path, fault, remark):
    """This driver's kernels compute nothing, and those that multiply doubles fault."""
    env = {**faulty_driver, "DIRK_TEST_FAULT": fault, "DIRK_CRASH": "off"}
    dirk("doctor", "--verify=probes", "--device=gpu", status=1, env=env, cwd=tmp_path)
    report = (tmp_path / "dirk-verify.txt").read_text()
    assert re.search(rf"failed +fma.rn.f64 .*\n.*({remark})", report)
    assert re.search(r"wrong .*\n +\d+ words differ", report)
    assert "not run" not in report
