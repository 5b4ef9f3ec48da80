"""Detects an answer that is only filler, a placeholder or a missing value."""

import re

from dolci_assets.annotate.broken_answers.answer_turn import AnswerTurn

_FILLER = r"""[\s.…⋯。·\-–—_*`#?!,;"']"""
_NULL_VALUE = "nan|null|undefined"
_MISSING_VALUE = "none|n/a|todo|tbd"
_SPREADSHEET_ERROR = r"#(?:name\?|n/a|(?:ref|value|div/0|num|null|error|spill|calc|wert|bezug)!)"
_STATUS_WORD = (
    "empty|blank|deleted|removed|placeholder|todo|blocked|filtered|redacted|missing|failed"
    "|skipped|pending|unavailable"
)
_OUTPUT_WORD = "response|answer|content|output|reply|text|completion|generation|message|result"
_PLACEHOLDER = (
    rf"\[object \w+\]|<na>|<[\w.]+ object (?:\w+ )?at 0x\w+>"
    rf"|[\[<(](?:\.\.\.|…|(?:(?:{_OUTPUT_WORD})[ _])?(?:{_STATUS_WORD})(?: by [\w ]+)?"
    rf"|(?:no|{_STATUS_WORD})[ _](?:{_OUTPUT_WORD})(?: \w+)?"
    rf"|(?:insert |your )?(?:{_OUTPUT_WORD}|code)(?: goes)? here)[\]>)]"
    r"|(?:loading|thinking|generating|typing|processing)(?:\.\.\.|…)"
    rf"|\$?\{{\{{? ?\w*(?:{_OUTPUT_WORD}) ?\}}\}}?"
)
NO_CONTENT_PATTERN = (
    rf"(?i)^(?:{_FILLER}+|```\w*\s*```|{_NULL_VALUE}|{_MISSING_VALUE}|{_SPREADSHEET_ERROR}"
    rf"|{_PLACEHOLDER})$"
)
"""Valid in Python and RE2. Digits, letters, emoji, brackets and operators are content."""
_NO_CONTENT = re.compile(NO_CONTENT_PATTERN)
_SYMBOL_REQUEST = re.compile(
    r"punctuat|\b(?:symbols?|signs?|characters?|operators?|wildcard|dots?|dash(?:es)?|hyphens?"
    r"|asterisks?|underscores?|commas?|semicolon|marks?|ascii|markdown|emoticon|silent|silence"
    r"|say nothing)\b|morse|ellips|zeichen|ponctuation|puntuaci|símbolo|标点|符号",
    re.IGNORECASE,
)
_VALUE_REQUEST = re.compile(
    r"[\d=`]|\w\(|\b(?:return|print|output|value|result|evaluate|json|sql|javascript|python|java"
    r"|pointer|zero|slope|divi[ds]|hypothesis|keyword|translat)",
    re.IGNORECASE,
)
_SPREADSHEET_TOPIC = re.compile(
    r"excel|sheet|libreoffice|formula|formel|lookup|\bcells?\b|=\w", re.IGNORECASE
)
# "None" answers many questions, but not a one-sentence request for prose.
_PROSE_REQUEST = re.compile(
    r"(?:please )?(?:tell me (?:\w+ )?about|explain|describe how|write an?|compose|summari[sz]e)"
    r" (?:(?!\b(?:if|any|or)\b)[^\n.:?])*[.?]?",
    re.IGNORECASE,
)


def find_missing_content(answer: AnswerTurn) -> str | None:
    """Report filler punctuation or a placeholder, unless the prompt offers it or asks for it."""
    text = answer.text
    if not _NO_CONTENT.match(text):
        return None
    context = "\n".join(answer.get_context())
    option_pattern = rf"""(?i)(?<![^\s"'`“(]){re.escape(text)}(?![^\s"'`”),.?])"""
    if _is_valid_answer(text, context) or re.search(option_pattern, context):
        return None
    return f"the answer is only {text[:40]!r}"


def _is_valid_answer(text: str, context: str) -> bool:
    if re.fullmatch(_MISSING_VALUE, text, re.IGNORECASE):
        return not _PROSE_REQUEST.fullmatch(context) or bool(_VALUE_REQUEST.search(context))
    if re.fullmatch(_SPREADSHEET_ERROR, text, re.IGNORECASE):
        return bool(_SPREADSHEET_TOPIC.search(context))
    return bool((_VALUE_REQUEST if text.isalpha() else _SYMBOL_REQUEST).search(context))
