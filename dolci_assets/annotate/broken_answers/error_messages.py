"""Detects an error message in place of an answer.

The formats in this module are errors after any prompt that does not request one. Other texts are
classified by `error_wording`, which also requires that they are unrelated to the prompt.
"""

import re

from dolci_assets.annotate.broken_answers.answer_turn import AnswerTurn
from dolci_assets.annotate.broken_answers.error_wording import is_unrelated_error_report

_HTTP_FAILURE = (
    "too many requests|internal server error|bad gateway|service (?:temporarily )?unavailable"
    "|gateway time-?out|request time-?out"
)
_CLIENT_FAILURE = "bad request|unauthorized|forbidden|resource.exhausted|payment required"
_ERROR_PREFIX = (
    r"(?:[\w.]+ ){0,2}(?:error|exception)(?: code)?(?:\*\*)?(?: ?[:\](]| -| [45]\d\d\b)"
    r"|[\w.]+(?:error|exception|timeout|exhausted)(?:[:(]|$)"
    rf"|http\S* [45]\d\d\b|[45]\d\d\W+(?:{_HTTP_FAILURE}|{_CLIENT_FAILURE}|\w+ error)"
    r"|(?:api )?(?:request|call|generation) failed"
    r"|(?:sorry, )?an? (?:\w+ )?error (?:has )?occurred|traceback \(most|httpsconnectionpool"
    r"""|["'](?:error|detail|message|status|code|type|object)\w*["'] ?:|(?:!doctype )?html>"""
)
_SERVICE_FAILURE = re.compile(
    rf"{_HTTP_FAILURE}|{_CLIENT_FAILURE}|[45]\d\d \w+ error"
    r"|rate.?limit|quota|overloaded|timed.?out|timeout|deadline.?exceeded"
    r"|api.?(?:key|error|connection|call|request|status)|context.(?:length|window)|content.?filter"
    r"|connection.?(?:error|reset|refused|aborted)|max retries|resource.{0,10}exhausted"
    r"|(?:server|network|authentication|invalid.request).?error|try again|out of memory"
    r"|(?:status|code|error|http)\W{1,4}(?:40[0-48]|413|429|5[02]\d)\b|\b(?:openai|anthropic)\."
    r"|(?:generat|process|get)\w* (?:\w+ )?(?:response|request|completion)|no response",
    re.IGNORECASE,
)
_KNOWN_ERROR = (
    rf"(?:{_HTTP_FAILURE}|(?:api[ _]|network |connection |server )?error|request timed out"
    r"|error in (?:message|body) stream|an? (?:\w+ )?error (?:has )?occurred|something went wrong)"
    r"[.!$\]>*]*(?: please try again[\w ]*\.?)?$"
    r"|rate limit (?:reached|exceeded)|you exceeded your current quota|too many requests in "
    r"|this model's maximum context length|the server had an error|incorrect api key provided"
    r"|(?:that|the) (?:model|server|engine) is (?:currently )?overloaded|upstream connect error"
    r"|network error due to high traffic|something went wrong(?: while generating|\. if this issue)"
    r"|the response was filtered due to|there was an error generating a response"
)
_LEADING_MARKUP = r"^[\s\[{<*$⚠️❌]{0,8}"
API_ERROR_PATTERN = rf"(?i){_LEADING_MARKUP}(?:{_ERROR_PREFIX}|{_KNOWN_ERROR})"
"""Valid in Python and RE2. It matches the start of every error text in a known format."""
API_ERROR_TRIGGERS = ["error{:|]| code| in message| in body| due to}"]
"""For an error that a client appended to a partial answer."""
_API_ERROR = re.compile(API_ERROR_PATTERN)
_KNOWN_API_ERROR = re.compile(rf"(?i){_LEADING_MARKUP}(?:{_KNOWN_ERROR})")
_EXPLANATION = re.compile(
    r"\b(?:means?|indicates?|(?:occurs|happens|appears) (?:when|if|because)|is (?:an?|the) "
    r"|is (?:raised|thrown|returned|caused)|refers to|stands for|usually|typically|to fix)|```",
    re.IGNORECASE,
)
_ERROR_TEXT_REQUEST = re.compile(
    r"error (?:message|text|string|line|response|body|page|code|object|payload)"
    r"|status (?:code|line)|\bhttp\b(?!:)|(?:json|example|sample) error"
    r"|(?:what|which) (?:\w+ )?(?:error|exception)"
    r"|\b(?:write|draft) an? (?:\w+ )?(?:notice|notification|alert|banner)\b|\bjoke"
    r"|\blog (?:line|entry|level|message)|\b(?:simulate|emulate|translate)"
    r"|\b(?:act as|pretend|you are)\b.{0,30}\b(?:terminal|console|server|shell|interpreter|api)\b"
    r"|\bwhat\b.{0,60}\b(?:print|output|raise|throw)|fehlermeldung|message d'erreur"
    r"|mensaje de error|messaggio di errore|错误(?:信息|消息)",
    re.IGNORECASE,
)
_STATUS_CODE = re.compile(r"\b[45]\d\d\b")
_RETRYABLE_STATUS_CODES = ["408", "429", "502", "503", "504"]
_ERROR_TOPIC = re.compile("error|exception|fail|timed? ?out", re.IGNORECASE)
_MAX_ERROR_LENGTH = 700
_MAX_ERROR_DUMP_LENGTH = 8000


def find_api_error(answer: AnswerTurn) -> str | None:
    """Report a service's error text in place of the answer, or appended to it.

    The text is not quoted in the result, because it may hold part of an API key.
    """
    body, _, last_line = answer.text.rpartition("\n")
    if _is_api_error(answer.text) or (
        not _EXPLANATION.search(answer.text) and is_unrelated_error_report(answer)
    ):
        error_text, detail = answer.text, "the answer is an error message"
    elif _is_api_error(last_line) and not (_ERROR_TOPIC.search(body) or body.rstrip()[-1:] == ":"):
        error_text, detail = last_line, "the answer ends in an error message"
    else:
        return None
    context_turns = answer.get_context()
    context = "\n".join(context_turns).casefold()
    status_codes = _STATUS_CODE.findall(error_text)[:1] or _RETRYABLE_STATUS_CODES
    is_requested = (
        _ERROR_TEXT_REQUEST.search(context)
        or (answer.follows_tool_result and _ERROR_TOPIC.search(context_turns[-1]))
        or error_text.casefold().strip(" .") in context
        or set(status_codes) & set(_STATUS_CODE.findall(context))
    )
    return None if is_requested else detail


def _is_api_error(text: str) -> bool:
    if not _API_ERROR.match(text):
        return False
    if text.startswith(("{", "[{", "Traceback", "<html", "<!")):
        is_short = len(text) <= _MAX_ERROR_DUMP_LENGTH and "```" not in text
        return bool(is_short and _SERVICE_FAILURE.search(text) and _has_error_field(text))
    if len(text) > _MAX_ERROR_LENGTH or _EXPLANATION.search(text):
        return False
    return bool(_KNOWN_API_ERROR.match(text) or _SERVICE_FAILURE.search(text))


def _has_error_field(text: str) -> bool:
    """Distinguish an error dump from a JSON or HTML answer that mentions a timeout."""
    pattern = r"""^Traceback|["'](?:error|detail)["']|<title>[45]\d\d |^\W+message\W+[^"]*"\s*}$"""
    return bool(re.search(pattern, text))
