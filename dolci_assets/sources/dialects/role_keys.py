"""Messages whose role is under `author`, `sender` or, as in LangChain, `type`."""

from typing import Any

_LANGCHAIN_TYPES = ("human", "ai", "system", "tool")


def convert_message(message: dict[str, Any]) -> list[dict[str, Any]] | None:
    if not message.keys().isdisjoint(("role", "from", "speaker")):
        return None
    match message:
        case {"type": role, "data": dict(fields)} if role in _LANGCHAIN_TYPES:
            return [
                {key: value for key, value in fields.items() if value is not None} | {"role": role}
            ]
        case {"type": role} if role in _LANGCHAIN_TYPES:
            return [message | {"role": role}]
        case {"author": str(role)} | {"sender": str(role)}:
            return [message | {"role": role}]
    return None
