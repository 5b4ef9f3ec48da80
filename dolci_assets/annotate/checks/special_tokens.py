"""Special tokens of chat templates."""

import re

from dolci_assets.annotate.content_check import ContentCheck
from dolci_assets.text.reasoning import mask_quoted_markup

_TOKEN_TRIGGERS = [
    "<|",
    "<\uff5c",
    "[{/|}inst]",
    "<<{/|}sys>>",
    "</s>",
    "<{start|end}_of_turn>",
    "<eos>",
]
_TOKEN = re.compile(
    r"<\|(?:im_\w{3,5}|endof\w{4,6}|eo[tm](?:_id)?|(?:start|end)_header_id|(?:begin|end)_of_text"
    r"|user|assistant|system|prompter|start|end|message|channel|return|python_tag|pad"
    r"|fim_\w{3,6}|[A-Z_]{3,20}_TOKEN)\|>|<\uff5c[\w\u2581]{3,30}\uff5c>"
    r"|\[/?INST\]|<</?SYS>>|</s>|<(?:start|end)_of_turn>|<eos>$"
)


def find_special_token(text: str) -> str | None:
    """Return the first special token outside code and quotes."""
    masked_text = mask_quoted_markup(text)
    has_strikethrough = "<s>" in masked_text  # then `</s>` is HTML
    tokens = _TOKEN.findall(masked_text)
    return next((token for token in tokens if not (has_strikethrough and token == "</s>")), None)


SPECIAL_TOKEN = ContentCheck(
    "special_token",
    _TOKEN_TRIGGERS,
    find_special_token,
    reads_complete_turn=True,
    skip_rejected=True,
)
