"""bench/tilings.py's fit, on times that the cost model itself makes up, so that it needs no GPU."""

import importlib.util
import json
import re

import numpy as np
import pytest
from environment import ROOT
from gemm.tilings import TilingHandle, array_of

pytestmark = pytest.mark.sim_only


@pytest.fixture
def fitter(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    spec = importlib.util.spec_from_file_location("fitter", ROOT / "bench/tilings.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_every_cost_has_its_unit():
    entries = re.findall(r"^ +X\(.*", (ROOT / "src/ops/gemm/hopper/costs.h").read_text(), re.M)
    with TilingHandle("sim") as handle:
        assert len(entries) == len(handle.costs())
    assert [entry for entry in entries if not re.search(r"/\* (us|ratio|extra|likewise)\b", entry)] == []


def test_the_model_knows_the_cards_bandwidth_and_l2(fitter):
    def estimate(product, card):
        shape, tilings = fitter.seen_by_model(handle, product)
        handle.card_of(shape)[:] = card
        return handle.estimates(shape, array_of(tilings)).min()

    streamed, reread = fitter.Product(16, 28672, 8192), fitter.Product(65536, 16384, 1024)
    with TilingHandle("sim") as handle:
        assert estimate(streamed, [1000, 50 << 20]) == pytest.approx(2 * estimate(streamed, [2000, 50 << 20]), rel=0.05)
        assert estimate(reread, [500, 8 << 20]) > 1.1 * estimate(reread, [500, 100 << 20])


def test_a_fit_finds_a_changed_cost_and_keeps_the_headers_text(fitter, tmp_path):
    before = fitter.COSTS_HEADER.read_text()
    fitter.COSTS_HEADER = tmp_path / "costs.h"
    fitter.COSTS_HEADER.write_text(before)
    rows = []
    with TilingHandle("sim") as handle:
        costs = handle.costs()
        costs["LATENCY"] *= 3
        for product in (fitter.Product(512, 768, 4096), fitter.Product(16, 4096, 1024)):
            shape, tilings = fitter.seen_by_model(handle, product)
            card = handle.card_of(shape)[:] = [4800, 60 << 20]
            times = handle.estimates(shape, array_of(tilings), np.array(list(costs.values())))
            rows.append(json.dumps([product, [x.values() for x in tilings], times.tolist(), card]))
    (tmp_path / "times.jsonl").write_text("\n".join(rows))
    fitter.fit([tmp_path / "times.jsonl"], "LATENCY")

    lines = zip(before.splitlines(), fitter.COSTS_HEADER.read_text().splitlines(), strict=True)
    [(old, new)] = [pair for pair in lines if pair[0] != pair[1]]
    assert float(re.search(r"X\(LATENCY, (.*?)\)", new)[1]) == pytest.approx(costs["LATENCY"], rel=0.02)
    comment = old.index("/*")
    assert new[comment:] == old[comment:]
