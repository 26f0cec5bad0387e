"""Every convolution family of data/catalogue_families.tsv, on its own architecture, by the library's own choice."""

import csv

import pytest
from conv import Axis, Conv, ConvHandle, check
from environment import ROOT
from gemm import Storage
from numerics import FORMATS

MATHS = {"simt": "fma", "tensorop": "default", "fast_f16": "f16", "fast_bf16": "bf16"}
AXES = (Axis(3, 2, 1, 0), Axis(7, 3, 1, 1, 2), Axis(6, 3, 2, 1, 1, 2))


def cases():
    """Families that differ only in their kernels' tiles and iterators are one case."""
    with (ROOT / "tests/data/catalogue_families.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["operation"].startswith("conv")]
    found = set()
    for row in rows:
        forms = [word for word in ("interleaved", "grouped", "depthwise") if word in row["notes"]]
        forms += ["few"] * ("_channels" in row["family"])
        for form in forms + ["plain"] * (int(row["kernels"]) > len(forms) and "grouped" not in forms):
            found.add(
                (*(row[name] for name in ("operation", "arch", "kind", "A", "B", "D", "accumulator", "math")), form)
            )
    return sorted(found)


@pytest.mark.parametrize("case", cases(), ids=" ".join)
def test_family(case):
    operation, arch, kind, *types, math, form = case
    a, b, d, sums = (name.replace("fe", "e") for name in types)
    layout, block = "column_interleaved" if form == "interleaved" else "row", max(256 // FORMATS[a].bits, 16)
    channels, groups = {"few": (3, 1), "grouped": (2 * block, 2), "depthwise": (block, block)}.get(form, (block, 1))
    problem = Conv(
        **{name: Storage(x, layout, None) for name, x in zip("abcd", (a, b, d, d))},
        alpha={"s8": 2.0**-11, "u8": 2.0**-14, "s4": 2.0**-6, "u4": 2.0**-10}.get(d, 2) * (8 if form == "few" else 1),
        beta=-0.25,
        math=MATHS.get(math, math),
        accumulator=sums,
        kind=kind,
        sizes=(2, channels, block * min(groups, 2) if form != "depthwise" else block),
        axes=AXES[-int(operation[4]) :],
        group_count=groups,
        workspace=1,
        whole=sums == "f16" or a[0] == "e",  # short sums have a wide bound on other data
    )
    with ConvHandle({"sm90": "sm_90a"}.get(arch, arch.replace("sm", "sm_"))) as handle:
        plan = check(handle, problem)
    if form == "depthwise":
        assert plan.is_direct or plan.is_depthwise
    elif plan.is_bundled or plan.is_direct:
        assert form in ("grouped", "few") and plan.is_direct == (math == "simt")
    elif arch == "sm90":
        assert plan.has_wgmma
    else:
        assert not plan.is_depthwise and (plan.instruction[0] == 1) == (math == "simt")
