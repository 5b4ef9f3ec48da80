"""Failures that a user can act on. Each carries the command's exit status."""

import difflib
import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

_DISK_ERRNOS = (errno.ENOSPC, errno.EDQUOT)
_ACCESS_ERRNOS = (errno.EACCES, errno.EROFS)
# These prefixes also match SQLite's extended result codes, such as SQLITE_IOERR_WRITE.
_SQLITE_DISK_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR")
_SQLITE_ACCESS_ERRORS = ("SQLITE_READONLY", "SQLITE_CANTOPEN")
# DuckDB's I/O errors, and those that Rust extensions raise, have the errno only in their message.
_TYPE_NAMES_WITHOUT_ERRNO = (
    "IOException",
    "FatalException",
    "TransactionException",
    "RuntimeError",
)
_RECOVERY_NOTE = "Finished work, recorded responses and published releases are kept."
INTERRUPTED = f"Interrupted. {_RECOVERY_NOTE}"


class Defect(NamedTuple):
    """Why a row cannot be used. It becomes the code and detail of a ledger reason."""

    code: str
    detail: str

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"


class DolciError(Exception):
    exit_status = 2


class Blocked(DolciError):
    """A gate blocked, or a check found a difference."""

    exit_status = 1


class InputError(DolciError):
    """Bad input or settings."""

    exit_status = 2


class OutsideError(DolciError):
    """Something outside the project failed."""

    exit_status = 3


class PendingResponsesError(OutsideError):
    """A stage is missing model responses. Other releases can continue."""


def to_dolci_error(error: Exception) -> DolciError:
    """Convert `error` to the error that the command reports."""
    if isinstance(error, DolciError):
        return error
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return InputError(f"{error.filename}: {error.strerror}.")
    return find_storage_error(error) or OutsideError(
        f"Stopped by {type(error).__name__}: {error}\n"
        f"{_RECOVERY_NOTE} Set DOLCI_DEBUG=1 to see where it happened."
    )


@contextmanager
def translate_storage_errors() -> Iterator[None]:
    try:
        yield
    except DolciError:
        raise
    except Exception as error:
        if storage_error := find_storage_error(error):
            raise storage_error from error
        raise


def find_storage_error(error: BaseException, path: Path | None = None) -> DolciError | None:
    """Return an error for a full disk or denied access, if `error` or its context is one."""
    path = path or getattr(error, "filename", None)
    location = f"{path}: " if path else ""
    if cause := _match_error(error, _DISK_ERRNOS, _SQLITE_DISK_ERRORS):
        return OutsideError(
            f"The disk is full, over its quota or failing ({location}{cause}). "
            f"Free some space, as with `dolci gc`, and run this again. {_RECOVERY_NOTE}"
        )
    if cause := _match_error(error, _ACCESS_ERRNOS, _SQLITE_ACCESS_ERRORS):
        return InputError(
            f"A file cannot be read or written ({location}{cause}). "
            "Give this user access, or work on a copy in a writable directory."
        )
    return find_storage_error(error.__context__) if error.__context__ else None


def _match_error(
    error: BaseException, errnos: tuple[int, ...], sqlite_errors: tuple[str, ...]
) -> str | None:
    """Return the description of `error` if it has one of `errnos` or `sqlite_errors`."""
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) if error.errno in errnos else None
    if sqlite_error := getattr(error, "sqlite_errorname", None):
        return str(error) if sqlite_error.startswith(sqlite_errors) else None
    if isinstance(error, OSError) or type(error).__name__ in _TYPE_NAMES_WITHOUT_ERRNO:
        return next((text for text in map(os.strerror, errnos) if text in str(error)), None)
    return None


def format_suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence with the closest match to `word` in `known`, or else every choice."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."


def escape_control_characters(content: str) -> str:
    """Escape `content`, so that a terminal does not interpret dataset text as control sequences."""
    return "".join(
        char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in content
    )
