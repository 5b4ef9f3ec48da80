"""API requests and responses, which wrap their messages in an object."""

from typing import Any


def unwrap_envelope(envelope: dict[str, Any]) -> list[Any]:
    """The messages in `envelope`, or a list of `envelope` itself if it is one message."""
    match envelope:
        case {"messages": [_, *_] as messages} | {"contents": [_, *_] as messages}:
            system = envelope.get("system")
            return [{"role": "system", "content": system}, *messages] if system else list(messages)
        case {"messages": str(text)} if text:
            return [text]
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            return [
                {"role": "assistant"} | message | {"finish_reason": choice.get("finish_reason")}
            ]
        case {"choices": [{"text": str(text)} as choice, *_]}:
            return [_build_answer(text, choice.get("finish_reason"))]
        case {"response": {"body": dict(body)}} | {"body": {"choices": _} as body}:  # a batch line
            return unwrap_envelope(body)
        case {"message": {"role": _} as message}:  # Ollama's chat endpoint, or one choice
            reason = envelope.get("done_reason") or envelope.get("finish_reason")
            return [{**message, "finish_reason": reason}]
        case {"response": str(text), "done": _} | {"generated_text": str(text)}:  # Ollama, TGI
            return [_build_answer(text, envelope.get("done_reason") or envelope.get("details"))]
        case {"candidates": [{"content": dict(content)} as choice, *_]}:
            return [{"role": "model"} | content | {"finish_reason": choice.get("finishReason")}]
        case {"output": [*items, dict(last_item)]} if "type" in last_item:
            return [*items, last_item | {"finish_reason": envelope.get("status")}]
    return [envelope]


def _build_answer(text: str, finish_reason: Any) -> dict[str, Any]:
    return {"role": "assistant", "content": text, "finish_reason": finish_reason}
