"""The reasoning-trace parser. It imports only `re`, because the verifiers must start quickly."""

import re
from typing import NamedTuple

_TAG_NAMES = "think|thinking|reasoning"
TAG_PATTERN = f"(?i)</?(?:{_TAG_NAMES})>"
"""Valid in Python and RE2. A text without a match has no trace."""
TAG_TRIGGERS = [f"<{{/|}}{{{_TAG_NAMES}}}>"]
"""The same tags, in the brace notation of content checks."""

_TAG = re.compile(f"<(?P<slash>/?)(?P<name>{_TAG_NAMES})>", re.IGNORECASE)
_OPENING_TAG = re.compile(rf"\s*<({_TAG_NAMES})>", re.IGNORECASE)
_INLINE_CODE = re.compile(r"(?<!`)`[^`\n]{1,200}`(?!`)")
_CODE = re.compile(r"```(?s:.*?)```|`[^`\n]{1,200}`")
_QUOTED_TAG = re.compile(r"""(["'])(?:\\n)?(?:<[^<>\s]{1,32}>|\[/?INST\])(?:\\n)?\1""")
# As in "the <think> tag": prose names the opening tag, and no trace starts.
_NAMED_OPENING_TAG = re.compile(r"""(?<=\w )<\w+>\s|(?<=[`"'])<\w|(?<=[^\n])<\w+>[,.)]""")
# As in "end it with </think> as usual". It may or may not end a trace, so none is restored.
_NAMED_CLOSING_TAG = re.compile(r"(?<=[a-z,] )</\w+>[ .,]|(?<=`)<")
# A quote that ends a mention of a tag, unlike one that starts an answer: `.env` or "...and".
_END_QUOTE = r"""[`"'](?:[ ,)]|\.(?!\S))"""
_OUTER_TAGS = re.compile(rf"\A<(?:{_TAG_NAMES})>|</(?:{_TAG_NAMES})>\Z", re.IGNORECASE)


class ReasoningTrace(NamedTuple):
    answer: str | None
    """The text after the last closing tag, not stripped. None if a trace never closes."""
    reasoning: str = ""
    """The text before the answer, without the outermost tags and whitespace."""
    has_tags: bool = False
    error: str | None = None
    """Set if a trace lacks its opening tag, does not start the text, or is repeated."""

    @property
    def is_cut_off(self) -> bool:
        """True if the only trace is followed by no answer."""
        return self.has_tags and not self.error and not (self.answer or "").strip()


def parse_reasoning_trace(text: str) -> ReasoningTrace:
    """Split `text` at `<think>`, `<thinking>` or `<reasoning>` tags, in any letter case.

    A closing tag alone ends a trace, because a chat template may put the opening tag in the
    prompt. Tags in code or quotes are ignored.
    """
    opening = _OPENING_TAG.match(text)
    if not opening:
        return _parse_without_opening_tag(text)
    name = opening[1].lower()
    # Code is not masked here: an unbalanced backtick in the trace would hide its closing tag.
    closing = re.compile(f"</{name}>(?!{_END_QUOTE})", re.IGNORECASE).search(text, opening.end())
    reasoning = text[opening.end() : closing.start() if closing else None]
    remainder = text[closing.end() :] if closing else ""
    later_tags = _find_tags(remainder, {name, "think"})
    extra_tags = later_tags or _find_tags(reasoning, {name, "think"})
    if closing and later_tags:
        reasoning = text[opening.end() : closing.end() + later_tags[-1].start()]
    return ReasoningTrace(
        _extract_answer(remainder, later_tags) if closing else None,
        reasoning.strip(),
        has_tags=True,
        error=f"the answer has a second {extra_tags[0][0]}" if extra_tags and closing else None,
    )


def strip_reasoning(text: str) -> str | None:
    """Return the text that follows the trace, or None if the trace never closes."""
    return parse_reasoning_trace(text).answer


def restore_opening_tag(text: str) -> str:
    """Prepend the opening tag if the first tag in `text` is a closing tag."""
    tags = [] if _OPENING_TAG.match(text) else _find_tags_without_opening(text)
    if not tags or not tags[0]["slash"] or _NAMED_CLOSING_TAG.match(text, tags[0].start()):
        return text
    return f"<{tags[0]['name']}>\n{text.lstrip()}"


def format_reasoning_trace(reasoning: str, answer: str) -> str:
    """Put `reasoning`, without any tags of its own at either end, in `<think>` tags."""
    reasoning = _OUTER_TAGS.sub("", reasoning.strip())
    return f"<think>\n{reasoning.strip()}\n</think>\n\n{answer}"


def mask_quoted_markup(text: str) -> str:
    """Replace code and quoted tags with spaces. Offsets into `text` stay valid."""
    # With an odd number of fences, it is unknown which spans are code.
    code_pattern = _INLINE_CODE if text.count("```") % 2 else _CODE
    for pattern in (code_pattern, _QUOTED_TAG):
        text = pattern.sub(lambda match: " " * len(match[0]), text)
    return text


def _parse_without_opening_tag(text: str) -> ReasoningTrace:
    tags = _find_tags_without_opening(text)
    if not tags:
        return ReasoningTrace(text)
    return ReasoningTrace(
        _extract_answer(text, tags),
        text[: tags[-1].start()].strip(),
        has_tags=True,
        error=f"the answer has {tags[0][0]}, but does not open with a trace",
    )


def _find_tags_without_opening(text: str) -> list[re.Match[str]]:
    """Inside an answer, `<thinking>` and `<reasoning>` elements are ordinary XML."""
    tags = _find_tags(text, set(_TAG_NAMES.split("|")))
    if not tags:
        return tags
    xml_names = {tag["name"].lower() for tag in _TAG.finditer(text) if not tag["slash"]} - {"think"}
    return [tag for tag in tags if tag["name"].lower() not in xml_names]


def _find_tags(text: str, names: set[str]) -> list[re.Match[str]]:
    if not _TAG.search(text):
        return []
    return [
        tag
        for tag in _TAG.finditer(mask_quoted_markup(text))
        if tag["name"].lower() in names and not _NAMED_OPENING_TAG.match(text, tag.start())
    ]


def _extract_answer(text: str, tags: list[re.Match[str]]) -> str | None:
    if tags and not tags[-1]["slash"]:
        return None
    answer = text[tags[-1].end() :] if tags else text
    reopening = _OPENING_TAG.match(answer)
    return None if reopening and f"</{reopening[1]}>" not in answer else answer
