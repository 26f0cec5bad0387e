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
        return type(self)(self.pipeline, self.state.clone())

    def reset(self) -> None:
        self.state.reset_count()

    def advance(self) -> None:
        self.state.advance()

    def _and_advance(self, handle: _Handle) -> _Handle:
        self.advance()
        return handle


class PipelineProducer(_Participant):
    class ImmutableResourceHandle(_Handle):
        def commit(self) -> None:
            self.pipeline.producer_commit(self.state)

    def try_acquire(self) -> Boolean:
        return self.pipeline.producer_try_acquire(self.state)

    def acquire(self, try_acquire_token: Boolean | None = None) -> _Handle:
        self.pipeline.producer_acquire(self.state, try_acquire_token)
        return self.ImmutableResourceHandle(self.pipeline, self.state)

    def acquire_and_advance(self, try_acquire_token: Boolean | None = None) -> _Handle:
        return self._and_advance(self.acquire(try_acquire_token))

    def commit(self, handle: _Handle | None = None) -> None:
        self.pipeline.producer_commit((handle or self).state)

    def tail(self) -> None:
        self.pipeline.producer_tail(self.state)


class PipelineConsumer(_Participant):
    class ImmutableResourceHandle(_Handle):
        def release(self) -> None:
            self.pipeline.consumer_release(self.state)

    def try_wait(self) -> Boolean:
        return self.pipeline.consumer_try_wait(self.state)

    def wait(self, try_wait_token: Boolean | None = None) -> _Handle:
        self.pipeline.consumer_wait(self.state, try_wait_token)
        return self.ImmutableResourceHandle(self.pipeline, self.state)

    def wait_and_advance(self, try_wait_token: Boolean | None = None) -> _Handle:
        return self._and_advance(self.wait(try_wait_token))

    def release(self, handle: _Handle | None = None) -> None:
        self.pipeline.consumer_release((handle or self).state)
