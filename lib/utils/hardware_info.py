"""The device that a script runs on."""

import _core


class HardwareInfo:
    def __init__(self, device_id: int = 0) -> None:
        """It always describes the script's own device."""

    def get_device_multiprocessor_count(self) -> int:
        return _core.multiprocessors()

    def get_max_active_clusters(self, cluster_size: int) -> int:
        """At one block to a multiprocessor. A cluster must fit in one group of them, and the groups' sizes vary from
        card to card, so for more than two blocks this is a low estimate."""
        count = _core.multiprocessors()
        return max((count if cluster_size <= 2 else count - count // 11) // cluster_size, 1)
