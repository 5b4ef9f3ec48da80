"""The input of each broken-answer check."""

from collections.abc import Callable
from typing import NamedTuple


class AnswerTurn(NamedTuple):
    text: str
    """Stripped, and without the reasoning trace."""
    get_context: Callable[[], list[str]]
    """Returns the system, user and tool turns before this one, in order."""
    follows_tool_result: bool
