import pytest
from gemm.tilings import TilingHandle
from libdirk import Handle


@pytest.fixture(scope="module")
def hopper():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DIRK_SIM_SMS", "4")  # so that each block has several tiles
        with TilingHandle() as opened:
            yield opened


@pytest.fixture(scope="module")
def ampere():
    with Handle("sm_80") as opened:
        yield opened
