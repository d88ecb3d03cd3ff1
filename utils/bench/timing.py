"""Times functions in interleaved runs, so that a change in the machine's speed affects them equally."""

import time
from collections.abc import Callable, Mapping
from typing import TypeVar

Key = TypeVar("Key")

MIN_ROUNDS = 3
SLICE_SECONDS = 0.02
# Long enough for the previous runtime's worker threads to stop spinning.
SETTLE_SECONDS = 0.03


def _time_slice(invoke: Callable[[], object]) -> float:
    """The minimum time of at least two calls, the first of which refills the caches."""
    times: list[float] = []
    end = time.perf_counter() + SLICE_SECONDS
    while len(times) < 2 or time.perf_counter() < end:
        start = time.perf_counter()
        invoke()
        times.append(time.perf_counter() - start)
    return min(times)


def measure_min_seconds(calls: Mapping[Key, Callable[[], object]], seconds: float, threaded: bool) -> dict[Key, float]:
    slice_times: dict[Key, list[float]] = {key: [] for key in calls}
    end = time.perf_counter() + seconds
    rounds = 0
    while calls and (rounds < MIN_ROUNDS or time.perf_counter() < end):
        for key, invoke in calls.items():
            if threaded:
                time.sleep(SETTLE_SECONDS)
            slice_times[key].append(_time_slice(invoke))
        rounds += 1
    return {key: min(times) for key, times in slice_times.items()}
