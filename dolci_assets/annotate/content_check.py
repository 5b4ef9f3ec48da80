"""The declaration of a content check."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ContentCheck:
    """Finds something in the text of a turn. It runs only where one of its triggers occurs."""

    name: str
    """The reason code in the ledger, and the name that `filters.skip` takes."""
    triggers: Sequence[str]
    """Lowercase, with alternatives in braces."""
    find: Callable[..., str | None]
    """Takes the text before a trigger and the text from it on. Returns evidence or None."""
    version: int = 1
    """Increment this whenever `find` would give another result for the same text."""
    reads_complete_turn: bool = False
    """If true, `find` takes the turn's complete text instead."""
    skip_rejected: bool = False

    def get_column_name(self, side: str) -> str:
        """Return the feature column with the evidence in the `prompt` or the `answer`."""
        return f"check_{side}_{self.name}"

    def get_fingerprint(self) -> object:
        return self.name, self.version, self.triggers, self.reads_complete_turn, self.skip_rejected
