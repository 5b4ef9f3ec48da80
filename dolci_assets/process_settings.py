"""Settings for a process that runs only dolci."""

import gc

# The matrices are small. Idle BLAS threads would only spin on cores that the workers need.
SINGLE_THREAD_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def raise_gc_threshold() -> None:
    """Collect less often: imports and readers allocate millions of objects, but few cycles."""
    gc.set_threshold(100_000)
