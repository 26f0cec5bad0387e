"""Parts that kernels share."""

from .hardware_info import HardwareInfo
from .layout import LayoutEnum
from .smem_allocator import SmemAllocator, get_smem_capacity_in_bytes
from .tile_scheduler import PersistentTileSchedulerParams, StaticPersistentTileScheduler, WorkTileInfo
