"""Verifiers for math, code, instructions, tool calls and short answers."""

from dolci_assets.verify.dispatch import infer_verifier_kind, key_fault, verify
from dolci_assets.verify.verdict import Verdict

__all__ = ["Verdict", "infer_verifier_kind", "key_fault", "verify"]
