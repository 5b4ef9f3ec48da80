"""The rule-based sentence splitter. It needs no model and no numeric library."""

import re
from collections.abc import Iterator
from itertools import pairwise

import regex

_CLOSERS = r"""["'”“’»«)\]}>*_」』）]"""
_TERMINATOR = regex.compile(
    rf"""
    (?P<mark>[.!?…;](?<![.!?…].)[.!?…]*+) (?P<closers>(?:[ \u00a0\u202f]»(?!\w)|{_CLOSERS})*+)
        (?=\s|(?<="),\s*+"|\p{{Han}}|-\s*+\p{{L}}|\Z)
    | (?P<mark>[。！？؟۔।॥։።။។]++) [”’」』）)]*+
    """,
    regex.VERBOSE,
)
_SEGMENT_BREAK = re.compile(r"\n|(?<=:)\s|(?<=：)")
_TOKEN_BEFORE = regex.compile(r"(?r)(?:[\w.]|(?<=\w)['’])*")
_NEXT_WORD = regex.compile(r"\W{0,20}+(\w\.|\w*)")
_LIST_NUMBER = regex.compile(r"(?r)(?:\A|\n)[ \t*#>\"(-]*(?:[\d.]+|[A-Za-z]|[IVX]+)")
_ARTICLE = regex.compile(r"(?ri)\b(?:am|im|vom|zum|zur|beim|der|die|das|den|dem|des) \d{1,3}")
_DOTTED = regex.compile(r"(?:\p{L}{1,2}\.)+\p{L}")
_GREEK = regex.compile(r"\p{Greek}{2}")
_CONTENT = regex.compile(r"[\p{L}\p{N}]")
_LOOKBEHIND_LENGTH = 40


def _parse_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NON_FINAL_ABBREVIATIONS = _parse_word_set("""
    mr mrs ms dr prof st mt v vs e.g i.e cf approx p.s p.p.s
    bzw ca vgl ggf evtl inkl hr z.b d.h mme mlle sr sra srta dra dott dhr mevr bijv np tzw tj
    např tzv esim t.ex bl.a f.eks π.χ напр т.е ул проф
""")
_TITLES = _parse_word_set("Gen Gov Sen Rep Rev Capt Lt Sgt")
_NUMBER_ABBREVIATIONS = _parse_word_set("""
    no nr fig vol pp art ch sec abs jan feb mar apr jun jul aug sep sept oct nov dec
""")
_AMBIGUOUS_ABBREVIATIONS = _parse_word_set(
    "etc inc ltd co corp jr al usw ecc enz itd itp atd jne osv др"
)
_SENTENCE_OPENERS = _parse_word_set(
    "The This That These There It He She They We I You In But However What A An"
)
_MONTHS = _parse_word_set("""
    Januar Februar März April Mai Juni Juli August September Oktober November Dezember
""")


def split_sentences(text: str) -> list[str]:
    """Each sentence keeps its leading whitespace. A line break alone ends none, as in IFEval."""
    offsets = list(find_sentence_ends(text))
    parts = (text[start:end] for start, end in zip([0, *offsets], [*offsets, None], strict=True))
    return [part for part in parts if _CONTENT.search(part)]


def split_segments(text: str) -> list[str]:
    """Split at sentence ends, line breaks and colons. Segments are stripped and not empty."""
    segments = []
    for line in _SEGMENT_BREAK.split(text):
        offsets = [0, *find_sentence_ends(line, skip_list_numbers=False), len(line)]
        segments += [line[start:end].strip() for start, end in pairwise(offsets)]
    return list(filter(None, segments))


def find_sentence_ends(text: str, *, skip_list_numbers: bool = True) -> Iterator[int]:
    """Yield the offset after each sentence's closing punctuation.

    With `skip_list_numbers`, "1." at the start of a line ends no sentence.
    """
    is_lowercase = text.islower()
    for terminator in _TERMINATOR.finditer(text):
        if skip_list_numbers and _is_list_number(text, terminator):
            continue
        if _is_sentence_end(text, terminator, is_lowercase):
            yield terminator.end()


def _is_list_number(text: str, terminator: regex.Match[str]) -> bool:
    if terminator["mark"] != "." or text.startswith("\n", terminator.end()):
        return False
    offset = terminator.start()
    return bool(_LIST_NUMBER.match(text, max(0, offset - _LOOKBEHIND_LENGTH), offset))


def _is_sentence_end(text: str, terminator: regex.Match[str], is_lowercase: bool) -> bool:
    mark, offset = terminator["mark"], terminator.start()
    window_start = max(0, offset - _LOOKBEHIND_LENGTH)
    if mark == ";":  # the Greek question mark
        return bool(_GREEK.fullmatch(text, max(0, offset - 2), offset))
    next_word = match[1] if (match := _NEXT_WORD.match(text, terminator.end())) else ""
    is_continued = next_word[:1].islower() and not is_lowercase
    if mark != ".":
        is_ellipsis = mark.endswith((".", "…"))
        return not (is_continued and (is_ellipsis or terminator["closers"]))
    token = match[0] if (match := _TOKEN_BEFORE.match(text, window_start, offset)) else ""
    if token.isdigit():
        is_date = len(token) < 3 and next_word in _MONTHS
        return not (is_continued or is_date or _ARTICLE.match(text, window_start, offset))
    return not _is_abbreviation(token, next_word)


def _is_abbreviation(token: str, next_word: str) -> bool:
    """Return True if the period after `token` does not also end the sentence."""
    lowercase_token = token.lower()
    if lowercase_token in _NON_FINAL_ABBREVIATIONS or token in _TITLES:
        return True
    if lowercase_token in _NUMBER_ABBREVIATIONS:
        return next_word[:1].isdigit()
    if lowercase_token in _AMBIGUOUS_ABBREVIATIONS:
        return not next_word[:1].isupper()
    if len(token) == 1 and token.islower():
        return not (next_word.istitle() and next_word.isalpha())
    is_initial = len(token) == 1 and token.isupper() and token != "I"
    return (is_initial or bool(_DOTTED.fullmatch(token))) and next_word not in _SENTENCE_OPENERS
