"""Thread pool for verifiers that run code in other processes, where threads help."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], workers: int | None = None
) -> list[Result]:
    """Apply `function` to `items`, in order.

    `workers` defaults to the CPU count that the cgroup and affinity mask allow.
    """
    if len(items) == 1:
        return [function(items[0])]
    from joblib import cpu_count  # deferred: the import is slower than verifying one program

    with ThreadPoolExecutor(workers or cpu_count()) as pool:
        return list(pool.map(function, items))
