"""dirk profile --operation=attention."""

import itertools

import pytest
from environment import ROOT
from profiler import cells, console_rows

SMALL = "--operation=attention", "--sequences=2", "--heads=2", "--kv_heads=1", "--head_size=32"


def test_both_passes_are_verified(dirk):
    flags = "--pass=forward,backward", "--queries=40", "--keys=70", "--causal=true", "--ragged=true", "--window=0,9"
    assert cells(console_rows(dirk("profile", *SMALL, *flags)), "Disposition") == ["passed"] * 4


def test_decoding_is_verified(dirk):
    rows = console_rows(dirk("profile", *SMALL, "--keys=150", "--page_size=32", "--cache_type=bf16,e4m3"))
    assert cells(rows, "Disposition", "queries") == ["passed 1"] * 2
    rows = console_rows(dirk("profile", "--operation=attention", "--head_size=576", "--keys=40", "--page_size=16"))
    assert cells(rows, "Disposition", "kv_heads", "value_size") == ["passed 1 512"]


def test_a_result_that_is_not_close_enough_is_named(dirk):
    result = dirk("profile", *SMALL, "--keys=50", "--page_size=16", "--epsilon=1e-9", "--nonzero-floor=1e-9", status=1)
    assert cells(console_rows(result), "Disposition") == ["incorrect"] and "out[" in result.stdout


def test_only_the_keys_that_are_seen_are_counted(dirk):
    flags = "--queries=5,30", "--keys=20", "--causal=false,true", "--window=0,7", "--ragged=false,true"
    for row in console_rows(dirk("profile", *SMALL, *flags, "--mode=dry_run")):
        queries, window, pairs = int(row["queries"]), int(row["window"]) or 99, 0
        for keys, query, key in itertools.product(
            (10 if row["ragged"] == "true" else 20, 20), range(queries), range(20)
        ):
            after = key - (query + keys - queries)
            pairs += key < keys and -window < after < (1 if row["causal"] == "true" else window)
        assert int(row["Flops"]) == pairs * 2 * 4 * 32, row


@pytest.mark.parametrize("flag", ["--keys=0", "--kv_heads=3", "--order=unordered", "--page_size=24"])
def test_a_problem_that_cannot_run_is_refused(dirk, flag):
    result = dirk("profile", "--operation=attention", flag, status=1)
    assert cells(console_rows(result), "Disposition") in (["invalid_problem"], ["not_supported"])


def test_the_table_of_decoding_problems_is_read(dirk):
    table = ROOT / "bench/decode.tsv"
    result = dirk("profile", "--operation=attention", f"--problems={table}", "--mode=dry_run", "--format=blocks")
    assert len(console_rows(result)) == len(table.read_text().splitlines()) - 1


@pytest.mark.gpu
@pytest.mark.parametrize("flags", ["--pass=forward,backward --causal=true", "--page_size=16 --queries=4 --causal=true"])
def test_cudnn_computes_the_same(dirk, flags):
    problem = "--operation=attention", "--kv_heads=2", "--keys=512", "--library-algo-mode=default", *flags.split()
    result = dirk("profile", *problem, "--providers=dirk,cudnn")
    if "timing Dirk alone" in result.stderr:
        pytest.skip("needs cuDNN")
    assert set(cells(console_rows(result), "Provider", "Disposition")) == {"Dirk passed", "cuDNN passed"}
