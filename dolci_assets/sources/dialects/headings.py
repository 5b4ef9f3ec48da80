"""Training text with Markdown headings as turn markers: Alpaca's and Guanaco's templates."""

import re
from typing import Any

from dolci_assets.sources.dialects.chat_templates import strip_end_tokens

_HEADING = re.compile(r"### ?(System|Instruction|Human|User|Response|Assistant):")
_INPUT_HEADING = re.compile(r"\n### ?Input:\s*")
_ROLES = {"Instruction": "user", "Response": "assistant"}


def parse_headings(text: Any, max_message_count: int) -> list[dict[str, Any]]:
    """Return no messages unless `text` has two headings. A preamble is the system turn."""
    if not isinstance(text, str):
        return []
    preamble, *segments = _HEADING.split(text.removeprefix("<s>"), max_message_count)
    messages = [{"role": "system", "content": preamble.strip()}]
    for heading, body in zip(segments[::2], segments[1::2], strict=True):
        content = _INPUT_HEADING.sub("\n", body, count=1) if heading == "Instruction" else body
        role = _ROLES.get(heading, heading)
        messages.append({"role": role, "content": strip_end_tokens(content).strip()})
    return messages if len(messages) > 2 else []
