"""Repairs to the text of a candidate, whichever format made it.

Each repair first searches the serialized candidate, so most rows cost only a few byte scans.
"""

import re
from collections.abc import Callable

from dolci_assets.sources import mojibake
from dolci_assets.sources.candidate import Candidate, Message
from dolci_assets.sources.legacy_encodings import contains_legacy_mojibake
from dolci_assets.sources.messages import normalize_answer
from dolci_assets.sources.protected_columns import OPTION_ROLE
from dolci_assets.sources.records import Unusable
from dolci_assets.sources.serialized_answers import SERIALIZED_PREFIXES, unwrap_answer

_TURN_FIELDS = ("messages", "chosen", "rejected")
_TEXT_FIELDS = ("answer", "tests", "solution", "kwargs", "tools", "rollouts")
_MEDIA_TAG = re.compile(
    rb"<(?:\|?(?:image|audio|video|vision|AUDIO)|img[> ]|start_of_image|[iI]mage[hH]ere)"
)
# Inside a sentence, `<image>` names an SVG or HTML element. The other tokens have no such use.
_MEDIA_PLACEHOLDER = re.compile(
    r"\A\s*<(image|audio|video)[ _\d]{0,3}>|(?:^|(?<=\?) ?)<(image|audio|video)>\s*\Z", re.MULTILINE
)
_MEDIA_TOKEN = re.compile(
    r"(?<![`'\"])(?:<\|(?:image|audio|video|vision)(?:_\w+)?\|>|<(?:image|audio|video)[ _]\d+>"
    r"|<(img|audio|video)>[^<>\s]+\.\w{3,4}</\1>|<start_of_image>|<imagehere>|<image_placeholder>)",
    re.IGNORECASE,
)
_MEDIA_ELEMENT = re.compile(r"</(?:image|audio|video)>|> (?:tag|element)\b")


def repair_candidate(candidate: Candidate, serialized: bytes, *, is_protected: bool) -> bool:
    """Repair `candidate` in place, and return whether it may have changed.

    Raises `Unusable` for a row that cannot be repaired, unless it `is_protected`.
    """
    may_have_changed = False
    turns = _list_turns(candidate)
    if not is_protected:
        for side in (candidate.chosen, candidate.rejected):
            if side and side[-1][1].startswith(SERIALIZED_PREFIXES):
                side[-1:] = unwrap_answer(side[-1], candidate.messages)
                may_have_changed = True
        if b"<" in serialized:
            if _MEDIA_TAG.search(serialized):
                _validate_no_media_placeholder(candidate.messages)
            if _may_need_normalization(serialized):
                _map_turns(candidate, normalize_answer)
                may_have_changed = may_have_changed or _list_turns(candidate) != turns
    # `isascii` takes constant time.
    non_ascii_text = "".join([turn[1] for turn in turns if not turn[1].isascii()])
    if mojibake.may_contain_mojibake(serialized) or (
        non_ascii_text and contains_legacy_mojibake(non_ascii_text, serialized)
    ):
        _repair_encoding(candidate, is_protected=is_protected)
        may_have_changed = True
    if "\ufffd" in non_ascii_text and not is_protected:
        _validate_no_lost_characters(candidate)
    return may_have_changed


def _validate_no_lost_characters(candidate: Candidate) -> None:
    """A rejected answer is exempt: damaged text is a valid example of a worse answer."""
    turns = [*candidate.messages, *(candidate.chosen or ())]
    is_damaged = any(mojibake.has_replacement_character(turn[1]) for turn in turns)
    if is_damaged and not any(mojibake.is_about_encodings(turn[1]) for turn in candidate.messages):
        raise Unusable("mojibake", "the text has U+FFFD where a wrong decoding lost characters")


def _may_need_normalization(serialized: bytes) -> bool:
    has_closing_tag = b"</think" in serialized or b"</reasoning>" in serialized
    return has_closing_tag or (b"|" in serialized and b"<|channel|>" in serialized)


def _validate_no_media_placeholder(turns: list[Message]) -> None:
    for role, text, *_ in turns:
        if role != "user":
            continue
        match = _MEDIA_TOKEN.search(text)
        if not (match or _MEDIA_ELEMENT.search(text)):
            match = _MEDIA_PLACEHOLDER.search(text)
        if match:
            raise Unusable("not_text", f"a turn has the placeholder {match[0].strip()[:80]}")


def _repair_encoding(candidate: Candidate, *, is_protected: bool) -> None:
    original_text = _join_text(candidate)
    if not mojibake.contains_mojibake(original_text):
        return
    original_turns = candidate.messages
    if not is_protected and mojibake.is_about_encodings(" ".join(t[1] for t in original_turns)):
        return
    _map_turns(candidate, lambda turn: [_repair_turn(turn)])
    if is_protected:
        # A copy of the item may be repaired or left as it is, so both forms are indexed.
        damaged_turns = [turn for turn in original_turns if turn not in candidate.messages]
        candidate.messages += [turn for turn in damaged_turns if turn[0] != OPTION_ROLE]
        return
    for name in _TEXT_FIELDS:
        if text := getattr(candidate, name):
            setattr(candidate, name, mojibake.repair_mojibake(text))
    repaired_text = _join_text(candidate)
    if mojibake.is_repair_incomplete(original_text, repaired_text):
        raise Unusable("mojibake", "the text was decoded with a wrong encoding, and lost bytes")
    if repaired_text != original_text:
        candidate.changes = [*(candidate.changes or []), "read:repaired mojibake"]


def _repair_turn(turn: Message) -> Message:
    role, text, calls, call_id = turn
    return role, mojibake.repair_mojibake(text), calls and mojibake.repair_mojibake(calls), call_id


def _map_turns(candidate: Candidate, convert: Callable[[Message], list[Message]]) -> None:
    for name in _TURN_FIELDS:
        if turns := getattr(candidate, name):
            setattr(candidate, name, [result for turn in turns for result in convert(turn)])


def _list_turns(candidate: Candidate) -> list[Message]:
    return [*candidate.messages, *(candidate.chosen or ()), *(candidate.rejected or ())]


def _join_text(candidate: Candidate) -> str:
    texts = [text for turn in _list_turns(candidate) for text in turn[1:3]]
    return "\n".join(filter(None, [*texts, *(getattr(candidate, name) for name in _TEXT_FIELDS)]))
