"""Message dialects. Each module converts one API's or tool's layout to OpenAI's chat messages.

`sources.messages` applies them, so every format reads every dialect.
"""

from typing import Any

from dolci_assets.sources.dialects import gemini, harmony, responses, role_keys, swift
from dolci_assets.sources.dialects.content_parts import convert_parts

type RawMessage = dict[str, Any]

DIALECT_KEYS = {"type", "parts", "channel", "recipient"}
"""The keys that a dialect reads on a message that has a role."""
_CONVERTERS = (
    responses.convert_item,
    gemini.convert_content,
    harmony.convert_message,
    swift.convert_exchange,
    role_keys.convert_message,
)


def convert_message(message: RawMessage) -> list[RawMessage]:
    """`message` has lower-case keys and no null values. The results have no content parts."""
    converted = next(filter(None, (convert(message) for convert in _CONVERTERS)), [message])
    return [result for item in converted for result in convert_parts(item)]
