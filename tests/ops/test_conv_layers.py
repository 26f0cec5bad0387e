"""The kinds of layer that have a kernel or a route of their own. DIRK_CONV_DRAWS sets how many are drawn of each."""

import os
from random import Random
from unittest import mock

import pytest
from conv import ConvHandle, check
from conv.draw import LAYERS, draw_layer

DRAWS = int(os.environ.get("DIRK_CONV_DRAWS", "10"))


@pytest.fixture(scope="module")
def hopper():
    with mock.patch.dict(os.environ, DIRK_SIM_SMS="4"), ConvHandle("sm_90a") as handle:
        yield handle


@pytest.mark.parametrize("layer", LAYERS)
def test_drawn_layers(hopper, layer):
    """Every other one runs with a tiling that is drawn too."""
    for number in range(DRAWS):
        problem = draw_layer(Random(f"{layer} {number}"), layer)
        print(number, problem)
        check(hopper, problem, number if number % 2 else None)


@pytest.mark.parametrize("arch", ["sm_50", "sm_75", "sm_80"])
def test_drawn_layers_on_older_gpus(arch):
    with ConvHandle(arch) as handle:
        for number in range(DRAWS // 2):
            problem = draw_layer(Random(f"{arch} {number}"), LAYERS[number % len(LAYERS)])
            print(number, problem)
            check(handle, problem)
