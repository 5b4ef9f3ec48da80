"""Recognizes an error message of unknown format by its wording and its relation to the prompt.

An error message is short and impersonal, reports a failure of a service, and does not depend on
the prompt. The weaker the evidence in its wording, the less it may have in common with the prompt.
"""

import re

from dolci_assets.annotate.broken_answers import error_vocabulary as vocabulary
from dolci_assets.annotate.broken_answers.answer_turn import AnswerTurn

MAX_REPORT_BYTES = 400
_MAX_UNLABELLED_WORDS, _MAX_RUNTIME_MESSAGE_WORDS = 24, 15
# The fractions of the answer's content words that may also occur in the prompt.
_MAX_LABELLED_OVERLAP, _MAX_UNLABELLED_OVERLAP = 0.5, 0.25
# The size limits of a text whose only evidence is one common term, or several.
_MAX_ONE_TERM_BYTES, _MAX_TWO_TERM_BYTES = 48, 120
_STEM_LENGTH = 5
_STATUS_PREFIX = r"^\W{0,4}[45]\d\d\b"
REPORT_PATTERN = f"(?i){vocabulary.FAILURE}|{vocabulary.RUNTIME_MESSAGE}|{_STATUS_PREFIX}"
"""Valid in RE2. It occurs in every text that `is_unrelated_error_report` accepts."""


def _compile_words(pattern: str) -> re.Pattern[str]:
    """Match at the start of a word, or anywhere in a script without spaces."""
    return re.compile(f"(?<![a-zà-žа-я])(?:{pattern})")


_FAILURE = _compile_words(vocabulary.FAILURE)
_INFRASTRUCTURE = _compile_words(vocabulary.INFRASTRUCTURE)
_COMPONENT = _compile_words(vocabulary.COMPONENT)
_SERVICE = _compile_words(vocabulary.SERVICE)
_RETRY_REQUEST = _compile_words(vocabulary.RETRY_REQUEST)
_RUNTIME_MESSAGE = _compile_words(vocabulary.RUNTIME_MESSAGE)
_ERROR_LABEL = re.compile(rf"\W{{0,4}}(?:\w+ ){{0,2}}(?:{vocabulary.ERROR_NOUN})\** ?[:：\]]")
_STATUS_LABEL = re.compile(rf"{_STATUS_PREFIX}\W{{1,3}}[A-Z]")
_EXCEPTION_LINE = re.compile(
    r"\W{0,4}(?:[\w.]*[a-zA-Z](?:Error|Exception|NotFound)(?:: |\()\S|Traceback \(most recent)"
)
_GENERIC_REPORT = re.compile(
    r"(?:\w+[,!] )?(?:an? (?:unexpected|unknown|internal) error (?:has )?occurred[\w ]{0,30}"
    r"|something went wrong"
    r"|(?:the )?(?:operation|request|generation) (?:was )?(?:failed|cancell?ed|aborted))\W*"
)
_SOURCE_CODE = re.compile(r"[;:{]$|^(?:def|raise|throw|return|print)\b| = ")
_IDENTIFIER = re.compile(r"[a-z]{2}_[a-z]{2}|`\w+[.:/-][\w.:/-]+`|\w/[\w.]+-\w+-\w|\w:\d{4,5}\b")
_PERSONAL_WORDING = re.compile(
    r"^(?:yes|no)[,.]|\bcan (?!not)"
    r"|\b(?:i|my|he|she|they|his|her|their|ich|je|yo|я|because|if|when(?! calling)|may|might"
    r"|probably|likely|should|would|weil|wenn|parce|porque|если)\b|[我他她私]|因为|如果|可能"
)
_FIRST_PERSON_REPORT = re.compile(
    r"\bi(?:'ve| have|'m| am)? (?=encountered|ran into|having trouble|experiencing)"
)
# As in "reduce the output error", which reports no failure.
_ERROR_AS_OBJECT = re.compile(r"(?:(?<=\w )\w+ ){2}\w+ (?:error|exception)s?\b(?! (?:while|occ))")
_OUTCOME_REQUEST = _compile_words(
    r"what happens|what(?:'s| is) wrong|run\b|execut|evaluat|compil|output|result|raise|throw|bug"
    r"|debug|mistake|check|validat|verify|terminal|console|repl\b|>>>|error|exception|fehler"
    r"|(?:what|which|does)\b[^\n?]{0,60}\w[(\[]|erreur|ошибк|错误|报错|运行|输出|エラー"
)
_MESSAGE_REQUEST = _compile_words(
    r"translat|übersetz|tradu|vertaal|tłumacz|перев[ео]д|翻译|翻訳|번역|paraphras|rephras|rewrit"
    r"|classif|label|notice|notification|message|alert|banner|headline|title|subject line|sentence"
    r"|greeting|voicemail|haiku|poem|joke|meldung|hinweis|mensaje|сообщени|提示|文案|メッセージ"
)
_TROUBLESHOOTING = _compile_words(
    r"crash|not work|n't work|log ?in|website|site\b|app\b|script|internet|wi-?fi|browser|outage"
)
_FAILURE_QUESTION = _compile_words(
    r"summar|what did|outcome"
    r"|risk|downside|drawback|disadvantage|weakness|nachteil|inconvénient|缺点"
    r"|why|reason|cause|happen|status|problem|issue|warum|wieso|pourquoi|por ?qu[eé]|perché|waarom"
    r"|dlaczego|почему|为什么|原因|なぜ|왜"
)
_CONTENT_WORD = re.compile(r"[\u3400-\u9fff]{2}|[^\W\d_\u3040-\u9fff]{4,}")
_FUNCTION_WORDS = _compile_words(
    r"(?:please|your|this|that|with|from|have|been|does|there|again|bitte|nicht|eine|pour|para)\b"
)


def is_unrelated_error_report(answer: AnswerTurn) -> bool:
    if len(answer.text.encode()) > MAX_REPORT_BYTES or _SOURCE_CODE.search(answer.text):
        return False
    text = answer.text.lower().replace("’", "'")
    is_labelled = _has_error_format(answer.text, text)
    if not (is_labelled or _has_error_wording(text)):
        return False
    context = "\n".join(answer.get_context()).lower()
    overlap = _measure_word_overlap(text, context)
    if _OUTCOME_REQUEST.search(context) or _MESSAGE_REQUEST.search(context):
        return False
    if is_labelled:
        return overlap < _MAX_LABELLED_OVERLAP
    if overlap >= _MAX_UNLABELLED_OVERLAP or answer.follows_tool_result:
        return False
    if _INFRASTRUCTURE.search(context) or _TROUBLESHOOTING.search(context):
        return False
    # Common words are an error only if nothing in the prompt calls for a statement of failure.
    return _has_unambiguous_term(text) or not (
        _FAILURE_QUESTION.search(context) or _SERVICE.search(context)
    )


def _has_error_format(original_text: str, text: str) -> bool:
    """Return True for an exception, or for a label such as "Error:" before a service's terms."""
    if _EXCEPTION_LINE.match(original_text) or _GENERIC_REPORT.fullmatch(text):
        return True
    if _RUNTIME_MESSAGE.search(text):
        return (
            not _PERSONAL_WORDING.search(text) and len(text.split()) <= _MAX_RUNTIME_MESSAGE_WORDS
        )
    has_failure = bool(_FAILURE.search(text))
    if _STATUS_LABEL.match(original_text):
        return bool(_INFRASTRUCTURE.search(text) or (has_failure and _SERVICE.search(text)))
    return bool(_ERROR_LABEL.match(text) and (_has_unambiguous_term(text) or _SERVICE.search(text)))


def _has_error_wording(text: str) -> bool:
    """Return True for an impersonal paragraph with a failure word and a service's terms."""
    if "\n" in text or len(text.split()) > _MAX_UNLABELLED_WORDS or not _FAILURE.search(text):
        return False
    if _PERSONAL_WORDING.search(_FIRST_PERSON_REPORT.sub("", text)):
        return False
    if _has_unambiguous_term(text):
        return True
    if not (_COMPONENT.search(text) and _FAILURE.search(_ERROR_AS_OBJECT.sub("", text))):
        return False
    has_second_term = len(set(_SERVICE.findall(text))) > 1
    return len(text.encode()) <= (_MAX_TWO_TERM_BYTES if has_second_term else _MAX_ONE_TERM_BYTES)


def _has_unambiguous_term(text: str) -> bool:
    return any(pattern.search(text) for pattern in (_INFRASTRUCTURE, _RETRY_REQUEST, _IDENTIFIER))


def _measure_word_overlap(text: str, context: str) -> float:
    """Return the fraction of the content words of `text` whose stem occurs in `context`."""
    stems = {word[:_STEM_LENGTH] for word in _CONTENT_WORD.findall(_FUNCTION_WORDS.sub("", text))}
    return sum(stem in context for stem in stems) / max(1, len(stems))
