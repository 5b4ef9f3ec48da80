"""Work budget for one verdict. Steps are counted, so machine load cannot change a verdict."""

import threading

MAX_STEPS = 100_000
MAX_SYMPY_CALLS = 2


class _Usage(threading.local):
    steps = 0
    sympy_calls = 0


class BudgetExceededError(Exception):
    """The budget is spent. Unlike `ResourceLimitError`, this aborts the entire comparison."""


_usage = _Usage()


def reset() -> None:
    _usage.steps = _usage.sympy_calls = 0


def spend(steps: int = 0, sympy_calls: int = 0) -> None:
    _usage.steps += steps
    _usage.sympy_calls += sympy_calls
    if _usage.steps > MAX_STEPS or _usage.sympy_calls > MAX_SYMPY_CALLS:
        raise BudgetExceededError
