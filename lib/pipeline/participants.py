"""One side of a pipeline, with its place in the ring. Taking a stage gives a handle to it."""

from __future__ import annotations

from dirk import Boolean

from .state import PipelineState


class _Handle:
    def __init__(self, pipeline: object, state: PipelineState) -> None:
        self.pipeline, self.state = pipeline, state.clone()

    index = property(lambda self: self.state.index)
    count = property(lambda self: self.state.count)
    barrier = property(lambda self: self.pipeline.producer_get_barrier(self.state))


class _Participant:
    def __init__(self, pipeline: object, state: PipelineState) -> None:
        self.pipeline, self.state = pipeline, state

    def clone(self) -> _Participant:
        """A copy that advances apart from this one."""
        return type(self)(self.pipeline, self.state.clone())

    def reset(self) -> None:
        """Sets the count of steps to 0, and stays at the same stage."""
        self.state.reset_count()

    def advance(self) -> None:
        """Moves to the next stage."""
        self.state.advance()

    def _and_advance(self, handle: _Handle) -> _Handle:
        self.advance()
        return handle


class PipelineProducer(_Participant):
    """The producer's side of a pipeline, with its place in the ring."""

    class ImmutableResourceHandle(_Handle):
        """A stage that was acquired."""

        def commit(self) -> None:
            """Tells the consumers that the stage is written."""
            self.pipeline.producer_commit(self.state)

    _PipelineProducer__state = property(lambda self: self.state)  # NVIDIA's attention example reaches for it

    def try_acquire(self) -> Boolean:
        """Whether the current stage is free already, as a token for acquire."""
        return self.pipeline.producer_try_acquire(self.state)

    def acquire(self, try_acquire_token: Boolean | None = None) -> _Handle:
        """Waits until the current stage is free, and returns a handle to it."""
        self.pipeline.producer_acquire(self.state, try_acquire_token)
        return self.ImmutableResourceHandle(self.pipeline, self.state)

    def acquire_and_advance(self, try_acquire_token: Boolean | None = None) -> _Handle:
        """As acquire, and then moves to the next stage."""
        return self._and_advance(self.acquire(try_acquire_token))

    def commit(self, handle: _Handle | None = None) -> None:
        """Tells the consumers that the handle's stage, or else the current one, is written."""
        self.pipeline.producer_commit((handle or self).state)

    def tail(self) -> None:
        """Waits until the consumers have released every stage."""
        self.pipeline.producer_tail(self.state)


class PipelineConsumer(_Participant):
    """The consumer's side of a pipeline, with its place in the ring."""

    class ImmutableResourceHandle(_Handle):
        """A stage that was waited for."""

        def release(self) -> None:
            """Gives the stage back to the producer."""
            self.pipeline.consumer_release(self.state)

    _PipelineConsumer__state = property(lambda self: self.state)

    def try_wait(self) -> Boolean:
        """Whether the current stage is written already, as a token for wait."""
        return self.pipeline.consumer_try_wait(self.state)

    def wait(self, try_wait_token: Boolean | None = None) -> _Handle:
        """Waits until the current stage is written, and returns a handle to it."""
        self.pipeline.consumer_wait(self.state, try_wait_token)
        return self.ImmutableResourceHandle(self.pipeline, self.state)

    def wait_and_advance(self, try_wait_token: Boolean | None = None) -> _Handle:
        """As wait, and then moves to the next stage."""
        return self._and_advance(self.wait(try_wait_token))

    def release(self, handle: _Handle | None = None) -> None:
        """Gives the handle's stage, or else the current one, back to the producer."""
        self.pipeline.consumer_release((handle or self).state)
