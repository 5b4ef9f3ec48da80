"""Verifier that runs a response's Python against tests in a sandbox. See docs/verify-code.md."""

from dolci_assets.verify.code.verifier import (
    VERSION,
    find_row_error,
    key_fault,
    sandbox_fault,
    verify,
    verify_row,
)

__all__ = ["VERSION", "find_row_error", "key_fault", "sandbox_fault", "verify", "verify_row"]
