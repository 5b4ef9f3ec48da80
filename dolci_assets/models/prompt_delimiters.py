"""Delimiting dataset text in a prompt, so that it cannot imitate an instruction or a verdict."""

import re
from collections.abc import Sequence

from dolci_assets.file_utils import hash_json
from dolci_assets.sources.candidate import Message
from dolci_assets.text.reasoning import strip_reasoning

# For steps that parse a verdict from the completion.
GREEDY_SAMPLING = {"temperature": 0}
_RESULT_LINE = re.compile(r"RESULT-([0-9a-f]{8})[ \t*_`]*:?(.*)", re.IGNORECASE)
_DELIMITER = re.compile(r"</?\w{1,20}-([0-9a-f]{8})>")
_MARKUP_CHARACTERS = " \t*_`#.\"'"


class DelimitedText:
    """Texts whose delimiters and result tag contain their hash, which they cannot contain.

    The keyword names appear in the prompt, so renaming one changes the request key.
    """

    def __init__(self, **texts: str) -> None:
        self._texts = texts
        self._digest = hash_json(texts)[:8]
        self.tag = f"RESULT-{self._digest}"

    def __str__(self) -> str:
        return "\n\n".join(
            f"<{name}-{self._digest}>\n{text}\n</{name}-{self._digest}>"
            for name, text in self._texts.items()
        )

    def remove_delimiters(self, completion: str) -> str:
        return _DELIMITER.sub(
            lambda match: "" if match[1] == self._digest else match[0], completion
        ).strip()

    def parse_result(self, completion: str) -> str | None:
        """Return the value after `tag`, or a one-word completion. None if missing or ambiguous."""
        tagged_values = [
            value
            for digest, value in _RESULT_LINE.findall(completion)
            if digest.lower() == self._digest
        ]
        results: set[str] = {value.strip(_MARKUP_CHARACTERS).lower() for value in tagged_values}
        if len(results) == 1:
            return results.pop()
        is_echo = completion in (text.strip() for text in self._texts.values())
        is_single_word = not (results or is_echo) and len(completion.split()) == 1
        return completion.strip(_MARKUP_CHARACTERS).lower() if is_single_word else None


def render_transcript(messages: Sequence[Message], tools: str | None = None) -> str:
    turns = [f"[{turn[0]}]\n{render_without_reasoning([turn])}" for turn in messages]
    return "\n\n".join([f"[tools]\n{tools}", *turns] if tools else turns)


def render_without_reasoning(turns: Sequence[Message]) -> str:
    """Return the text and tool calls of `turns`, without reasoning traces."""
    parts = [
        part
        for role, content, calls, _ in turns
        for part in ((strip_reasoning(content) or "") if role == "assistant" else content, calls)
    ]
    return "\n".join(part.strip() for part in parts if part)
