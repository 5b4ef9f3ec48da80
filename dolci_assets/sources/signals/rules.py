"""Selecting the rules for a column or message field by the words of its name."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from dolci_assets.sources.signals import vocabulary
from dolci_assets.sources.signals.context import Signal
from dolci_assets.sources.signals.vocabulary import parse_words, split_words
from dolci_assets.sources.value_parsers import FALSE_WORDS, TRUE_WORDS

FALSE_VALUES = frozenset({*FALSE_WORDS, "0", "f", "no", "n"})
TRUE_VALUES = frozenset({*TRUE_WORDS, "1", "t", "yes", "y"})
NEGATIVE_VERDICTS = parse_words(
    "bad very_bad wrong incorrect undesirable rejected reject fail failed poor very_poor terrible "
    "thumbs_down thumb_down thumbsdown dislike disliked downvote downvoted unhelpful not_helpful "
    "unacceptable not_correct low_quality hallucinated wrong_answer \U0001f44e"
)
# Under a name such as `label`, these may be the classes of a sentiment or difficulty task.
_NEGATIVE_FEEDBACK = NEGATIVE_VERDICTS | FALSE_VALUES | parse_words("-1 negative neg down low")
TRUNCATION_REASONS = parse_words(
    "length max_tokens maxtokens max_output_tokens max_new_tokens max_length model_length limit "
    "token_limit length_limit model_context_window_exceeded content_filter incomplete abort "
    "aborted truncated cut_off"
)

_MEDIA = parse_words(
    "image img picture pic photo screenshot audio video wav mp waveform attachment pixel multimodal"
    " modal"
)
# Without a word of `FILE_REFERENCE`, these often name a text or a category.
POSSIBLE_MEDIA = parse_words(
    "media figure fig speech voice sound recording clip frame diagram scan"
)
FILE_REFERENCE = parse_words("url uri path file filename filepath src link byte base b blob")
_MEDIA_QUALIFIERS = FILE_REFERENCE | parse_words(
    "id name list array decoded raw multi user source ref reference attached uploaded local key"
)
_TRAINING = parse_words("train training trainable trained loss learn supervise supervised sft")
# Beside a training word, these name a measurement or a requirement, as in `validation_loss`.
_MEASUREMENT = parse_words(
    "validation val eval test entropy accuracy hour minute day week year cost required"
)
_INCLUSION = parse_words("weight keep include included enabled usable")
_EXCLUSION = parse_words(
    "exclude excluded skip skipped ignore ignored drop dropped discard discarded omit omitted "
    "remove removed delete deleted disable disabled blocked holdout heldout"
)
_MASK = parse_words("mask masked")
_STOP = parse_words("finish finished stop done end termination incomplete")
_TRUNCATED = parse_words("truncated truncation incomplete unfinished cut clipped")
_COMPLETE = parse_words("complete completed finished done")
_COUNTED = parse_words("like dislike upvote downvote vote reaction")
_LIMIT_REACHED = re.compile(r"(?=.*(hit|reached|exceeded))(?=.*(token|length))")
_ANSWER_NAME = re.compile(
    r"(?!(has|is|num|n|model|generated|predicted|wrong|incorrect)_)(\w+_)?"
    r"(answer|solution|ground_?truth)(_(text|value|key|list))?"
    r"|expected(_(output|result))?|(gold|target)_(output|label|value)|label|gold"
    r"|(correct|final|true|gold|reference)_(result|value|option|choice|letter)"
)


class Rule(NamedTuple):
    signal: Signal
    excluding_values: frozenset[str] | None
    """Normalized values that exclude a row. None stands for any value."""
    is_rating: bool = False
    """Whether the lowest value of a numeric scale also excludes a row."""


@lru_cache(maxsize=4096)
def find_rules(name: str) -> tuple[Rule, ...]:
    """Return the rules for a column or message field. Most names have none."""
    ordered_words = [word for word in split_words(name) if not word.isdecimal()]
    words = frozenset(ordered_words)
    rules = [Rule(Signal.MEDIA, None)] if _is_media_name(words) else []
    rules += _iter_truncation_rules(words, "_".join(ordered_words))
    if words.isdisjoint(vocabulary.ATTRIBUTE) and not is_entity_name(words):
        rules += _iter_mask_rules(words)
        rules += () if _is_count_or_content(name) else _iter_label_rules(words)
    if _ANSWER_NAME.fullmatch("_".join(split_words(name))) and name.lower() != "labels":
        rules.append(Rule(Signal.ANSWER, None))
    return tuple(rules)


def has_signal(name: str, signal: Signal) -> bool:
    return any(rule.signal is signal for rule in find_rules(name))


def is_entity_name(words: frozenset[str]) -> bool:
    is_about_answer = words & (vocabulary.ANSWER | vocabulary.FEEDBACK | _TRAINING)
    return bool(words & vocabulary.ENTITY) and not is_about_answer


def _is_count_or_content(name: str) -> bool:
    """`upvotes` is a count and `correct_answer` is a text, unlike `upvoted` and `is_correct`."""
    *modifiers, last_word = split_words(name) or ("",)
    if last_word in _COUNTED and name.lower().endswith("s"):
        return True
    return last_word in vocabulary.ANSWER and {"is", "has", "was"}.isdisjoint(modifiers)


def _is_media_name(words: frozenset[str]) -> bool:
    media_words = words & (_MEDIA | POSSIBLE_MEDIA if words & FILE_REFERENCE else _MEDIA)
    qualifiers = words - media_words - vocabulary.FILLER - vocabulary.PROMPT
    return bool(media_words) and qualifiers <= _MEDIA_QUALIFIERS


def _select_flag_values(words: frozenset[str], *, excludes_if_true: bool) -> frozenset[str]:
    is_negated = not words.isdisjoint(vocabulary.NEGATION)
    return TRUE_VALUES if excludes_if_true != is_negated else FALSE_VALUES


def _iter_mask_rules(words: frozenset[str]) -> Iterator[Rule]:
    """`skip` and `weight` count only alone, unlike in `skip_special_tokens` or `body_weight`."""
    core_words = words - vocabulary.FILLER - vocabulary.NEGATION - vocabulary.SIDES
    if words & _TRAINING:
        is_membership = words <= {"is", "in"} | core_words and "in" in words
        is_other_dataset = is_membership and core_words - _TRAINING - {"set", "split"}
        is_flag = words & (_INCLUSION | _EXCLUSION | _MASK)
        if not is_flag and (is_other_dataset or words & _MEASUREMENT):
            return  # such as `in_gsm8k_train`
        # `loss_mask` is 1 where the loss applies.
        excludes_if_true = bool(words & _EXCLUSION) or words >= {"opt", "out"}
    elif core_words and core_words <= _EXCLUSION | _MASK:
        excludes_if_true = True
    elif core_words and core_words <= _INCLUSION:
        excludes_if_true = False
    else:
        return
    values = _select_flag_values(words, excludes_if_true=excludes_if_true)
    yield Rule(Signal.MASK, values | {"assistant"} if core_words <= _MASK else values)


def _iter_truncation_rules(words: frozenset[str], name: str) -> Iterator[Rule]:
    core_words = words - vocabulary.FILLER - vocabulary.NEGATION - vocabulary.SIDES
    has_reason = words & _STOP and words & {"reason", "detail", "type", "cause"}
    if has_reason or "status" in words or core_words in ({"finish"}, {"stop"}):
        yield Rule(Signal.TRUNCATION, TRUNCATION_REASONS)
    elif _LIMIT_REACHED.match(name) or (words & _TRUNCATED and not words & vocabulary.ATTRIBUTE):
        if core_words != {"truncation"}:  # a tokenizer's setting
            yield Rule(Signal.TRUNCATION, _select_flag_values(words, excludes_if_true=True))
    elif core_words and core_words <= _COMPLETE:
        yield Rule(Signal.TRUNCATION, _select_flag_values(words, excludes_if_true=False))


def _iter_label_rules(words: frozenset[str]) -> Iterator[Rule]:
    if words & vocabulary.PROMPT and not words & (vocabulary.ANSWER | {"follow", "followed"}):
        return  # it describes the prompt
    core_words = words - vocabulary.FILLER - vocabulary.RATER
    is_negative = words & vocabulary.DISAPPROVAL or core_words == {"rejected"}
    if (
        is_negative
        or words >= {"thumb", "down"}
        or ("harmful" in words and words & vocabulary.ANSWER)
    ):
        if not words & vocabulary.QUALITY:
            yield Rule(Signal.LABEL, _select_flag_values(words, excludes_if_true=True))
    elif words & vocabulary.APPROVAL or core_words == {"thumb", "up"}:
        if words >= {"follow", "up"} or ("correct" in words and words & {"option", "choice"}):
            return
        values = _select_flag_values(words, excludes_if_true=False)
        yield Rule(Signal.LABEL, values if values is TRUE_VALUES else _NEGATIVE_FEEDBACK)
    elif core_words and core_words <= vocabulary.QUALITY | vocabulary.FEEDBACK | vocabulary.LABEL:
        if core_words & (vocabulary.QUALITY | vocabulary.FEEDBACK):
            is_rating = bool(core_words & (vocabulary.QUALITY | {"feedback"}))
            values = NEGATIVE_VERDICTS if "star" in words else _NEGATIVE_FEEDBACK
            yield Rule(Signal.LABEL, values, is_rating)
        elif words & vocabulary.RATER or words == {"label"}:
            yield Rule(Signal.LABEL, NEGATIVE_VERDICTS | FALSE_VALUES | {"-1"})
        else:
            yield Rule(Signal.LABEL, NEGATIVE_VERDICTS)
    elif words & (vocabulary.FEEDBACK | vocabulary.LABEL | {"quality", "rating"}):
        yield Rule(Signal.LABEL, NEGATIVE_VERDICTS)
