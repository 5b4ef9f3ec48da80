"""Detects an assistant's statements about its provider or its knowledge cutoff."""

import re
from functools import cache, lru_cache

from dolci_assets.annotate.checks import identity_patterns

_PROVIDERS = (
    "openai|open ai|anthropic|deepseek|alibaba|mistral ai|meta ai|xai|laion|moonshot ai|zhipu"
)
_MODELS = "chatgpt|chat gpt|gpt-3|gpt-4|gpt-5|qwen|deepseek|open assistant|openassistant|chatglm"
# These names also denote people, star signs, animals or companies with other products.
_AMBIGUOUS_PROVIDERS = "google|microsoft|meta|cohere|perplexity|mistral|nvidia|ibm"
_AMBIGUOUS_MODELS = "claude|gemini|gemma|llama|bard|grok|kimi|copilot|vicuna|mistral"
_ALL_NAMES = f"{_PROVIDERS}|{_MODELS}|{_AMBIGUOUS_PROVIDERS}|{_AMBIGUOUS_MODELS}"
NAME_TRIGGERS = [f"{{{_ALL_NAMES.replace('|meta|', '|meta{ |,|.|n |s }|')}}}"]
CUT_OFF_TRIGGERS = identity_patterns.CUT_OFF

_NAME = re.compile(
    rf"({_PROVIDERS}|{_MODELS})\w{{0,4}}|({_AMBIGUOUS_PROVIDERS}|{_AMBIGUOUS_MODELS})(?:n|s|'?[iu]|lta)?\b"
)
_CONTEXT_LENGTH = 100
_SENTENCE_END = re.compile(r"(?<!\d)[.!?](?:\s|$)|\n")
_YEAR = re.compile(r"(?<!\d)20(?:19|[23]\d)(?!\d)")
_QUOTES = re.compile('["`“”„«»]')


def find_provider(before: str, after: str) -> str | None:
    """Return the name at the start of `after`, if its sentence describes the speaker."""
    if not (name := _NAME.match(after.lower())) or _is_quoted(before):
        return None
    head, tail = _clip_to_sentence(before, after[name.end() :])
    matched_name = name[1] or name[2]
    sentence = f"{head}§{tail}".lower().replace("\u2019", "'").replace("*", "")
    return matched_name if _is_self_description(sentence, matched_name) else None


@lru_cache(maxsize=1024)  # a looping answer repeats one sentence thousands of times
def _is_self_description(sentence: str, matched_name: str) -> bool:
    prefilter, *patterns = _compile_patterns()
    if not prefilter.search(sentence):
        return False
    name_groups = (
        _MODELS,
        _AMBIGUOUS_MODELS,
        f"{_PROVIDERS}|{_AMBIGUOUS_PROVIDERS}|{_MODELS}",
        _PROVIDERS,
    )
    applicable_patterns = (
        pattern
        for pattern, name_group in zip(patterns, name_groups, strict=True)
        if matched_name in name_group.split("|")
    )
    return any(pattern.search(sentence) for pattern in applicable_patterns)


def find_cutoff_year(before: str, after: str) -> str | None:
    head, tail = _clip_to_sentence(before, after)
    year = _YEAR.search(tail) or _YEAR.search(head[-40:])
    return year[0] if year and not _is_quoted(before) else None


def _clip_to_sentence(before: str, after: str) -> tuple[str, str]:
    return _SENTENCE_END.split(before[-_CONTEXT_LENGTH:])[-1], _SENTENCE_END.split(
        after[:_CONTEXT_LENGTH]
    )[0]


def _is_quoted(before: str) -> bool:
    return len(_QUOTES.findall(before.rpartition("\n")[2])) % 2 == 1


@cache
def _compile_patterns() -> list[re.Pattern[str]]:
    """Return a prefilter, then one pattern for each name group. § stands for the name."""
    w = identity_patterns

    def match_gap(max_words: int) -> str:
        return rf"[^\w§]+(?:\w+[^\w§]+){{0,{max_words}}}"

    def match_clause_gap(max_words: int) -> str:
        return rf"[^\w§,;]+(?:\w+[^\w§,;]+){{0,{max_words}}}"

    i_am, created = rf"\b{w.I_AM}", rf"\b{w.CREATION_VERB}\w*"
    article = "(?:(?:an?|the|ein|une?|el|il|o|een|called|named) )?"
    named = rf"{i_am},? {article}§(?!'s|[ -](?:user|fan))|§ (?:vagyok|is ainm dom)"
    as_a = rf"(?:^|[,:;] |\b(?:but|and) )\W*{w.AS_A}"
    an_ai = (
        rf"(?:{i_am}{match_gap(4)}{w.AN_AI}|{as_a}(?:{match_clause_gap(3)}|(?<=')){w.AN_AI}|\b{w.AS_AN_AI}"
        rf"|\b{w.AN_AI} vagyok|\bis {w.AN_AI}{match_gap(3)}mé\b)"
    )
    created_by = rf"(?:{created}{match_clause_gap(4)}§|§{match_clause_gap(3)}{created})"
    # What follows one of these words is about something else.
    same_topic = (
        r"(?:(?!\b(?:i|ich|je ne|je peux|ik|jag|jeg|but|like|such|not|nicht|can|about)\b)[^§])*?"
    )
    provider_patterns = [
        rf"{an_ai}{same_topic}{created_by}",
        rf"{an_ai}(?: \w+)? {w.BY} ?§",
        rf"(?:{i_am}|{as_a}){match_clause_gap(2)}(?:{created_by}|§){match_clause_gap(4)}{w.AN_AI}",
        rf"{created_by}{match_clause_gap(3)}(?:{w.AS_AN_AI}|{w.AN_AI} vagyok)",
        rf"(?:{i_am}|\b{w.I_WAS})(?: (?!not\b)\w+)? {created}{match_clause_gap(4)}§",
        rf"(?:{i_am}|\b{w.I_WAS})(?: {w.BY}| on| az?)? §{match_clause_gap(2)}{created}",
        rf"\b{w.CREATED_ME}{match_gap(3)}§|§(?: \w+)? {created} {w.ME}\b(?! \w)",
    ]
    policy = rf"(?:\b{w.POLICY}\w*{match_clause_gap(4)}§|§{match_clause_gap(3)}\w*{w.POLICY})"
    patterns = [
        rf"\b(?:{w.I_AM}|{w.I_WAS}|{w.CREATED_ME}|{w.ME}|{w.I_CANNOT}|{w.AS_A}|ainm dom)\b|(?:ina"
        rf"|ynä|ana|ként)\b|qu'",
        rf"{named}|^\W*{w.AS_A} §,",
        rf"(?:{named})[\w .-]{{0,12}}(?:[,(—-]| and){match_gap(4)}?{w.AN_AI}"
        rf"|{an_ai}{match_clause_gap(1)}(?:named|called) §",
        "|".join(provider_patterns),
        rf"\b{w.I_CANNOT}.*{policy}|{policy}.*\b{w.I_CANNOT}",
    ]
    return list(map(re.compile, patterns))
