"""ms-swift's and XTuner's conversations, where one object holds a whole exchange."""

from typing import Any

_EXCHANGE_KEYS = (("human", "assistant"), ("user", "assistant"), ("input", "output"))


def convert_exchange(exchange: dict[str, Any]) -> list[dict[str, Any]] | None:
    if "role" in exchange or "from" in exchange:
        return None
    for user_key, assistant_key in _EXCHANGE_KEYS:
        if user_key in exchange and (assistant_key in exchange or user_key == "human"):
            keys = {"system": "system", "user": user_key, "assistant": assistant_key}
            return [
                {"role": role, "content": exchange[key]}
                for role, key in keys.items()
                if key in exchange
            ]
    return None
