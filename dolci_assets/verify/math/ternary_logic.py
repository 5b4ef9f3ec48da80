"""Three-valued logic, where None means undecided."""

from collections.abc import Iterable


def ternary_and(outcomes: Iterable[bool | None]) -> bool | None:
    result: bool | None = True
    for outcome in outcomes:
        if outcome is False:
            return False
        result = result and outcome
    return result


def ternary_or(outcomes: Iterable[bool | None]) -> bool | None:
    result: bool | None = False
    for outcome in outcomes:
        if outcome:
            return True
        result = None if outcome is None else result
    return result


def downgrade_match(outcome: bool | None) -> bool | None:
    """Map True to None, for a comparison where only a mismatch is conclusive."""
    return False if outcome is False else None
