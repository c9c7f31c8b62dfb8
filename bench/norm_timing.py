"""What the normalisation benchmarks share."""

import contextlib
import fcntl
import os
import statistics
from collections.abc import Callable, Iterator
from typing import Any

import torch


@contextlib.contextmanager
def gpu_lock(alone: bool) -> Iterator[None]:
    """Takes turns with the GPU tests, where GPUWHY_TEST_LOCK names their lock."""
    with open(os.environ.get("GPUWHY_TEST_LOCK", os.devnull)) as lock:
        if lock.name != os.devnull:
            fcntl.flock(lock, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield
        torch.cuda.synchronize()


def distance(found: Any, expected: Any) -> float:
    return float((found.detach() - expected.detach()).abs_().max())


class ColdTimer:
    """Times replays of a CUDA graph, each after 256 MB of other reads have emptied L2.

    Makes a stream of its own the current one, since the default stream cannot be captured.
    """

    def __init__(self) -> None:
        torch.cuda.set_stream(torch.cuda.Stream())
        self._flush = torch.ones(64 << 20, device="cuda")
        self._events = [torch.cuda.Event(enable_timing=True) for _ in range(64)]
        # All graphs share one pool of memory, which lasts as long as one of them does.
        self._pool = torch.cuda.graph_pool_handle()
        self._flush.max()
        self._keeper = self.capture(self._flush.max)

    def capture(self, work: Callable[[], Any]) -> tuple[Any, Any]:
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin(pool=self._pool)
        try:
            result = work()
        finally:
            graph.capture_end()
        return graph, result

    def medians_us(self, graphs: list[Any], samples: int) -> list[float]:
        """The graphs take turns."""
        while len(self._events) < 2 * len(graphs) * samples:
            self._events.append(torch.cuda.Event(enable_timing=True))
        for graph in graphs:
            graph.replay()
        events = iter(self._events)
        pairs = [(next(events), next(events)) for _ in range(len(graphs) * samples)]
        for index, (start, end) in enumerate(pairs):
            self._flush.max()
            start.record()
            graphs[index % len(graphs)].replay()
            end.record()
        torch.cuda.current_stream().synchronize()
        times = [start.elapsed_time(end) * 1e3 for start, end in pairs]
        return [statistics.median(times[index :: len(graphs)]) for index in range(len(graphs))]
