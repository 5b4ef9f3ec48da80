"""Text that a chat template has rendered: ChatML, Llama, Mistral, Gemma, Phi, DeepSeek, harmony."""

import re
from typing import Any

from dolci_assets.sources.dialects import harmony

_BOS = r"\s*(?:<s>|<bos>|<\|(?:begin_of_text|startoftext|endoftext)\|>|<\uff5cbegin\S{14})?\s*"
# Each pattern matches the header of a turn. Its group is the role.
_HEADERS = (
    r"<\|im_start\|>(\w+)(?:<\|im_sep\|>|[ \r]*\n|\s*\Z)",
    r"<\|start_header_id\|>(\w+)<\|end_header_id\|>",
    r"<start_of_turn>(\w+)",
    r"<\|(system|user|assistant)\|>",
    r"<\uff5c(User|Assistant)\uff5c>",
    r"\[(/?INST)\]",
)
_TEMPLATES = [(re.compile(_BOS + header), re.compile(header)) for header in _HEADERS]
_HARMONY_START = r"<\|start\|>(?:system|developer|user)<\|message\|>"
TEMPLATE_START = re.compile(f"(?>{_BOS})(?:{'|'.join(_HEADERS)}|{_HARMONY_START})")
_END_TOKENS = (
    *("<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<end_of_turn>", "<|end|>", "</s>", "<s>", "<eos>"),
    *("<|endoftext|>", "<|end_of_text|>", "<\uff5cend\u2581of\u2581sentence\uff5c>"),
)
_MAX_END_TOKEN_COUNT = 4
_ROLES = {"INST": "user", "/INST": "assistant"}


def parse_template(text: str, max_message_count: int) -> list[dict[str, Any]]:
    """`text` matches `TEMPLATE_START`."""
    header = next((header for start, header in _TEMPLATES if start.match(text)), None)
    if header is None:
        return harmony.parse_tokens(text, max_message_count)
    _, *segments = header.split(text, max_message_count)
    messages = []
    for role, body in zip(segments[::2], segments[1::2], strict=True):
        content = strip_end_tokens(body).strip()
        if role == "INST" and content.startswith("<<SYS>>") and "<</SYS>>" in content:
            system, _, content = content.removeprefix("<<SYS>>").partition("<</SYS>>")
            messages.append({"role": "system", "content": system.strip()})
        messages.append({"role": _ROLES.get(role, role), "content": content.strip()})
    if messages[-1]["content"] == "<think>":  # the generation prompt of a reasoning model
        messages[-1]["content"] = ""
    return messages


def strip_end_tokens(text: str) -> str:
    for _ in range(_MAX_END_TOKEN_COUNT):
        stripped = text.rstrip()
        if not (token := next(filter(stripped.endswith, _END_TOKENS), None)):
            break
        text = stripped.removesuffix(token)
    return text
