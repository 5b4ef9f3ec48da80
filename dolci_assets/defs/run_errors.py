"""Translation of failed Dagster runs into dolci's errors."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
import duckdb

from dolci_assets.defs.resources import BuildResource
from dolci_assets.errors import (
    Blocked,
    DolciError,
    OutsideError,
    PendingResponsesError,
    find_storage_error,
)


def raise_run_failure(resource: BuildResource, result: dg.ExecuteInProcessResult) -> None:
    """Raise the error that failed the run, unless the run only had blocked releases."""
    causes = _collect_failure_causes(result)
    # A Ctrl-C between two steps reaches no stage.
    if dg.DagsterExecutionInterruptedError.__name__ in causes:
        raise KeyboardInterrupt
    for error in resource.errors:
        if _is_interruption(error):
            raise KeyboardInterrupt
        if not isinstance(error, Blocked | PendingResponsesError):
            raise error
    for error in reversed(resource.errors):
        if isinstance(error, PendingResponsesError):  # the last one lists all pending requests
            raise error
    is_blocked = "DagsterAssetCheckFailedError" in causes
    if not (result.success or resource.errors or is_blocked):
        raise RuntimeError(["its run did not finish", *causes.values()][-1])


@contextmanager
def translate_dagster_errors(resource: BuildResource) -> Iterator[None]:
    """An error that no stage raised is Dagster's own, and its files are the likely cause."""
    try:
        yield
    except Exception as error:
        if isinstance(error, DolciError) or error in resource.errors or find_storage_error(error):
            raise
        cause = str(error).strip().partition("\n")[0]
        home = resource.build.project.output_directory / "dagster"
        raise OutsideError(
            f"Dagster failed ({cause}). Its files may be damaged: delete {home}, which holds only "
            "the UI's history, and build again."
        ) from error


def _collect_failure_causes(result: dg.ExecuteInProcessResult) -> dict[str, str]:
    """Return the message of each error behind a run's failures, by class name, root cause last."""
    causes = {}
    for event in result.all_events:
        error = getattr(event.event_specific_data, "error", None) if event.is_failure else None
        while error:
            causes[error.cls_name] = error.message
            error = error.cause or error.context
    return causes


def _is_interruption(error: BaseException | None) -> bool:
    """Dagster turns Ctrl-C into an error of its own, which DuckDB may replace with another."""
    if error is None:
        return False
    return (
        isinstance(error, dg.DagsterExecutionInterruptedError | duckdb.InterruptException)
        # For a signal during a query, DuckDB raises a plain RuntimeError with only this text.
        or (type(error) is RuntimeError and str(error) == "Query interrupted")
        or _is_interruption(error.__context__)
    )
