"""The device gives what an H100 gave."""

import numpy as np
import pytest
from sim.harness import Device

from sim import probes


@pytest.mark.parametrize("family", probes.FAMILIES)
def test_matches_the_recording(family):
    recording = np.load(probes.RECORDING)
    digests = dict(line.split(" ", 1)[::-1] for line in recording["digests"].tobytes().decode().splitlines())
    different = []
    with Device() as device:
        for probe in probes.FAMILIES[family]():
            output = probe.run(device)
            if probe.bound:
                error = abs(output.astype("f8") - recording[probe.name])
                agrees = (error <= probe.bound * probe.run(device, magnitudes=True).astype("f8")).all()
            else:
                agrees = probes.digest(output) == digests[probe.name]
            different += [probe.name] * (not agrees)
    assert not different
