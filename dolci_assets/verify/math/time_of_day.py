"""Comparison of times of day, which parse as ratios."""

import re

from dolci_assets.verify.math.expressions import compare_expressions
from dolci_assets.verify.math.syntax_tree import Node
from dolci_assets.verify.math.ternary_logic import downgrade_match


def are_times(*nodes: Node) -> bool:
    return all(_parse_minutes(node) is not None for node in nodes)


def _parse_minutes(node: Node) -> int | None:
    """Return the minutes since midnight, or None if `node` cannot be a time."""
    label = node.text.lower() if node.op == "unit" else ""
    clock = node.args[0] if label else node
    parts = [child.text for child in clock.args] if clock.op == "ratio" else [clock.text, "00"]
    if clock.op != "ratio" and label not in ("am", "pm"):
        return None
    if not re.fullmatch(r"([01]?\d|2[0-4]):[0-5]\d", ":".join(parts)):
        return None
    hours = int(parts[0]) % 12 + 12 * (label == "pm") if label in ("am", "pm") else int(parts[0])
    return 60 * hours + int(parts[1])


def compare_times(expected: Node, actual: Node) -> bool | None:
    expected_minutes, actual_minutes = _parse_minutes(expected) or 0, _parse_minutes(actual) or 0
    if expected_minutes == actual_minutes:
        return True
    if expected.op == actual.op == "ratio":
        return downgrade_match(
            compare_expressions(Node("div", expected.args), Node("div", actual.args))
        )
    unlabelled_times = [
        time
        for time, node in ((expected_minutes, expected), (actual_minutes, actual))
        if node.op == "ratio"
    ]
    return (
        any(time < 13 * 60 for time in unlabelled_times)
        and (expected_minutes - actual_minutes) % 720 == 0
    )
