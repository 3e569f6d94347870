"""Run a job on CUDA tensors with as few synchronisations and launches as it allows."""

import threading
from collections import OrderedDict
from typing import Any, NamedTuple

import torch

from smoothslice.arrays.job import Arrays, Job, Wanted, run
from smoothslice.arrays.namespace import Array, has_triton
from smoothslice.arrays.speculation import speculate

_GRAPHS_KEPT = 4
_CALLS_BEFORE_CAPTURE = 3
_MOST_GRAPH_WORK = 2**23  # a graph keeps its memory, and a large job does not wait for launches anyway


class _Attempt(NamedTuple):
    results: list[Array]  # the output, then the wanted gradients; NaN unless `held`
    held: Array
    recoverable: bool


def flatten(output: Array, gradients: Arrays) -> list[Array]:
    return [output, *(gradient for gradient in gradients if gradient is not None)]


def _attempt(job: Job, arrays: Arrays, wanted: Wanted) -> _Attempt:
    with speculate() as speculation:
        results = flatten(*run(job, arrays[:-1], arrays[-1], wanted))
    held = speculation.held()
    failed = ~held
    return _Attempt(
        [result.masked_fill_(failed, torch.nan) for result in results], held, speculation.recoverable
    )


class _Graph:
    """One attempt, recorded on buffers of its own."""

    def __init__(self, job: Job, arrays: Arrays, wanted: Wanted) -> None:
        self._graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        with torch.inference_mode(False):
            self._buffers = tuple(None if array is None else array.clone() for array in arrays)
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                _attempt(job, self._buffers, wanted)  # compiles for these strides, and prepares the stream
                self._graph.capture_begin(capture_error_mode="thread_local")
                try:
                    self._recorded = _attempt(job, self._buffers, wanted)
                finally:
                    self._graph.capture_end()
            torch.cuda.current_stream().wait_stream(stream)

    def replay(self, arrays: Arrays) -> _Attempt:
        for buffer, array in zip(self._buffers, arrays, strict=True):
            if buffer is not None:
                buffer.copy_(array)
        self._graph.replay()
        return self._recorded._replace(results=[result.clone() for result in self._recorded.results])


class _Graphs(threading.local):
    """The graphs of the small jobs that this thread repeats."""

    def __init__(self) -> None:
        self._calls: OrderedDict[Any, int] = OrderedDict()
        self._graphs: OrderedDict[Any, _Graph] = OrderedDict()

    def attempt(self, job: Job, arrays: Arrays, wanted: Wanted) -> _Attempt:
        layout = tuple(None if array is None else (array.shape, array.dtype) for array in arrays)
        stream = torch.cuda.current_stream()
        key = (
            job,
            wanted,
            layout,
            stream.device_index,
            stream.cuda_stream,
            torch.are_deterministic_algorithms_enabled(),
        )
        if key not in self._graphs:
            calls = self._calls.pop(key, 0) + 1
            # Replacing a graph costs many launches, so shapes that take turns must earn it.
            if calls < _CALLS_BEFORE_CAPTURE * (1 if len(self._graphs) < _GRAPHS_KEPT else 8):
                self._calls[key] = calls
                _trim(self._calls, 64)
                return _attempt(job, arrays, wanted)
            self._graphs[key] = _Graph(job, arrays, wanted)
            _trim(self._graphs, _GRAPHS_KEPT)
        self._graphs.move_to_end(key)
        return self._graphs[key].replay(arrays)


def _trim(recent: OrderedDict[Any, Any], size: int) -> None:
    while len(recent) > size:
        recent.popitem(last=False)


_graphs = _Graphs()


def launch(job: Job, inputs: Arrays, cotangent: Array | None, wanted: Wanted) -> list[Array]:
    """The output, then the wanted gradients."""
    if job.speculative_work and has_triton():
        arrays = (*inputs, cotangent)
        capturing = torch.cuda.is_current_stream_capturing()
        small = job.speculative_work <= _MOST_GRAPH_WORK and not capturing
        attempt = (_graphs.attempt if small else _attempt)(job, arrays, wanted)
        may_read = not capturing and not torch.cuda.get_sync_debug_mode()
        if not (attempt.recoverable and may_read) or attempt.held.item():
            return attempt.results
        del attempt
    return flatten(*run(job, inputs, cotangent, wanted))
