"""The CuTe DSL's own set-up of the driver."""


def initialize_cuda_context(device_id: int = 0) -> None:
    """A script's device is open before its first line runs."""
