"""The device that a script runs on."""

from __future__ import annotations

import _core
from dirk.cuda import expect_own_device


class HardwareInfo:
    """The limits of the device that the program runs on."""

    def __init__(self, device_id: int | None = None) -> None:
        expect_own_device(device_id)

    def get_device_multiprocessor_count(self) -> int:
        """The number of SMs."""
        return _core.multiprocessors()

    def get_l2_cache_size_in_bytes(self) -> int:
        """The size of the L2 cache."""
        return _core.l2_bytes()

    def get_max_active_clusters(self, cluster_size: int) -> int:
        """How many clusters of this size can be resident at once, at one block to an SM."""
        return _core.resident_clusters(cluster_size)
