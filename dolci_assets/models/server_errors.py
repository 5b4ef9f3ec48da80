"""Classification of a server's error responses: caused by the prompt, by a setting, or neither."""

import re

REQUEST_ERROR_STATUSES = (400, 413, 422)
PROMPT_TOO_LONG = "prompt_too_long"
DEFAULT_PARAMETERS = ("temperature", "top_p", "seed")
"""The sampling parameters that dolci sets unless a model's `sampling` does."""

# Errors that the same prompt would cause again. Any other may be transient, and is not stored.
_PERMANENT_ERROR_PATTERNS = {
    PROMPT_TOO_LONG: re.compile(
        r"context[ _](length|size|window)|maximum model length|too many tokens"
        r"|(prompt|input)\b.{0,60}\b(too long|longer than)",
        re.IGNORECASE,
    ),
    "refused": re.compile(r"content[ _](filter|policy|management)|invalid_prompt", re.IGNORECASE),
}
# The wordings of vLLM, SGLang and OpenAI. Each alternative captures one token count.
_CONTEXT_TOKENS = re.compile(
    r"(?:context (?:length|size|window)|model length)(?: is| of)? \(?(\d+)"
)
_OUTPUT_TOKENS = re.compile(
    r"(\d+) (?:output tokens|(?:tokens )?(?:in|for) the completion)|is too large: (\d+)"
)
_INPUT_TOKENS = re.compile(
    r"(\d+) (?:input tokens|(?:tokens )?(?:in|from) (?:the|your) (?:input |messages|prompt))"
    r"|(?:input|prompt|request) \((?:length )?(\d+)|resulted in (\d+)"
)
_OUTPUT_LIMIT_TOO_LARGE = re.compile(
    r"max_\w{0,20}tokens\b.{0,80}(cannot be greater than|supports at most)"
)
# The context that `max_tokens` must leave for a length error to be attributed to the prompt.
_MIN_PROMPT_TOKENS = 1024
_MIN_PROMPT_FRACTION = 1 / 8

_PARAMETER = rf"\b({'|'.join(DEFAULT_PARAMETERS)}|max_tokens)\b"
_UNSUPPORTED_PARAMETER = re.compile(
    rf"(?:unsupported|unknown|unrecognized|invalid|not support)[\w :'\"`]{{0,30}}?{_PARAMETER}"
    rf"|{_PARAMETER}[\w '\"`]{{0,20}}(?:not support|unsupported|deprecated|cannot both|may only)",
    re.IGNORECASE,
)


class RequestError(Exception):
    """A request received no completion. This is not a verdict on the row."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_delay = 0.0
        """The server's Retry-After value, in seconds."""

    @property
    def is_retryable(self) -> bool:
        return self.status in (408, 409, 429) or not 300 <= self.status < 500


def find_permanent_error(response_text: str) -> str | None:
    """Return the ledger reason code of an error that resending the prompt would reproduce."""
    patterns = _PERMANENT_ERROR_PATTERNS.items()
    return next((code for code, pattern in patterns if pattern.search(response_text)), None)


def is_output_limit_error(
    message: str, max_tokens: int | None = None, prompt_bytes: int = 0
) -> bool:
    """Return whether a length error is due to `max_tokens` rather than to the prompt.

    Servers reject a request if the prompt and `max_tokens` together exceed the context length.
    `max_tokens` and `prompt_bytes` supply the counts that `message` does not state.
    """
    if _OUTPUT_LIMIT_TOO_LARGE.search(message):
        return True
    output_tokens = _parse_count(_OUTPUT_TOKENS, message)
    if output_tokens is None:
        output_tokens = max_tokens
    if not output_tokens or find_permanent_error(message) != PROMPT_TOO_LONG:
        return False
    context_tokens = _parse_count(_CONTEXT_TOKENS, message)
    if context_tokens is None:
        # A token is at least one byte, so `prompt_bytes` bounds the rejected prompt's length.
        return 0 < prompt_bytes < min(output_tokens, _MIN_PROMPT_TOKENS)
    if (_parse_count(_INPUT_TOKENS, message) or 0) >= context_tokens:
        return False
    min_prompt_tokens = max(_MIN_PROMPT_TOKENS, _MIN_PROMPT_FRACTION * context_tokens)
    return context_tokens - output_tokens < min(output_tokens, min_prompt_tokens)


def find_unsupported_parameter(message: str) -> str | None:
    """Return the sampling parameter that `message` reports as unsupported."""
    match = _UNSUPPORTED_PARAMETER.search(message)
    return (match[1] or match[2]).lower() if match else None


def _parse_count(pattern: re.Pattern[str], message: str) -> int | None:
    match = pattern.search(message)
    return int(next(filter(None, match.groups()))) if match else None
