from collections.abc import Callable
from typing import Any, final

version: str
operations: dict[str, Callable[..., Any]]
"""Each takes a stream or None, and then the arguments that its file in python/native/operations lists."""

def inspect(tensor: object, /) -> tuple[str, int, int, tuple[int, ...], tuple[int, ...]]:
    """The type of its elements, its GPU or -1, its address, its shape and its strides."""

def kernel(operator: tuple[Any, ...], /) -> Callable[..., Any]:
    """The kernel for a dirk.torch._dispatch._Operator."""

def record(
    plan: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    tensor_type: type,
    maker_like: Callable[[Any, int], Callable[[], object]],
    /,
) -> tuple[Any, object]:
    """Calls the plan. Gives its result, and a recording of its launches or None if they cannot be replayed."""

def simulate(card: str | None, /) -> None: ...
def synchronize(device: str, stream: int, /) -> None: ...
def capture(device: str, stream: int, work: Callable[[], object], /) -> Callable[[], None]:
    """Makes a graph of what `work` enqueues on the stream, and returns the function that replays it."""

def time(device: str, stream: int, work: Callable[[], object], /) -> float:
    """The seconds between two events, recorded in the stream before and after `work`. Waits for the second."""

def save(device: str, tensor: object, /) -> Callable[[], None]:
    """Copies the GPU's memory under the tensor, and returns the function that copies it back."""

def has_module(name: str, /) -> bool: ...
def image_stamp() -> int:
    """Differs between builds that cannot share images."""

def load_image(device: str, image: bytes, formals: list[tuple[Any, ...]], /) -> Function:
    """The image must be whole, and from a build with the same stamp."""

def describe_card(card: str, /) -> tuple[str, int, int, int, int, int]:
    """The fields of dirk.triton._cards.Card, from its name on."""

def load_ptx(card: str, kernel: str, ptx: str, /) -> tuple[object, tuple[int, ...]]:
    """A handle on the kernel, and the size of each of its parameters."""

def run_ptx(
    kernel: object,
    grid: tuple[int, ...],
    block: tuple[int, ...],
    cluster: tuple[int, ...],
    shared_bytes: int,
    is_cooperative: bool,
    parameters: list[tuple[str, bytes]],
    memory: list[tuple[int, int, bytearray | None]],
    /,
) -> None:
    """Launches and waits. A parameter has a name for reports. Memory has an address, a size and its written bytes."""

def encode_map(address: int, type: int, swizzle_bytes: int, fills_nan: bool, /, *lists: list[int]) -> bytes:
    """The lists are the extents, the strides in bytes and the box, and for im2col the two corners and the steps."""

def poison(address: int, size: int, /) -> None: ...
def find_written(address: int, written: bytearray, granule: int, /) -> bool:
    """Marks each granule in which an unwritten byte is no longer poison. Returns whether any byte stays unwritten."""

@final
class Function:
    @property
    def ptx(self) -> str: ...
    @property
    def warnings(self) -> str: ...
    def image(self) -> bytes: ...
    def kernels(self) -> list[tuple[str, int, tuple[int, int] | None]]:
        """Each one's name and shared bytes, and on a GPU its registers and local bytes."""

    def written(self) -> list[int]:
        """The places, among a launch's values, of the tensors that it may write."""

    def launch(self, values: list[Any], stream: object, fallback: int | None, bare: bytes = b"", /) -> int | None:
        """`stream` is the one among the values, if any. `fallback` is the current stream where no tensor names a
        framework, and None waits. If the tensors are on another GPU, nothing runs and the result is its number.
        `bare` has the start and end, as pointers, of each further piece of memory that the simulator may reach."""

@final
class Dialogue:
    """An evaluator, for one thread at a time. After an error, only take_output may be called."""

    def __new__(cls, device: str | None, /) -> Dialogue: ...
    @property
    def arch(self) -> str: ...
    def run(self, path: bytes, text: str, is_glue: bool, answer: Callable[[str], str], /) -> str:
        """Runs more of the script, and returns its global _reply. The script's _ask is `answer`."""

    def take_output(self) -> str: ...
    def load(self, formals: list[tuple[Any, ...]], /) -> Function:
        """The function that the script compiled last."""
