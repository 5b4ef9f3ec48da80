"""Detects the marker that a client or server inserts where it truncates an answer."""

import re
from itertools import islice

from dolci_assets.annotate.broken_answers.answer_turn import AnswerTurn
from dolci_assets.text.reasoning import mask_quoted_markup

_TRUNCATED = (
    "truncated|gekürzt|abgeschnitten|tronquée?|truncad[oa]|troncat[oa]|afgekapt|trunkerad"
    "|katkaistu|obcięt[oye]|обрезано|已截断|截断"
)
_SUBJECT = r"(?:(?:the |rest of (?:the )?)?(?:output|response|text|content|message|answer|reply) )"
_COUNT = r"\d[\d,.]*k? (?:more )?(?:chars?|characters|tokens|bytes|words|lines)"
# "(truncated to two decimals)" and "(truncated cone)" are prose, so few words may follow.
_MARKER_TEXT = (
    rf"(?:{_SUBJECT}(?:was |has been |is )?|{_COUNT} )?(?:{_TRUNCATED})"
    rf"(?:[,:;]? (?:[-–—] )?(?:(?:at|to|after) )?{_COUNT}[\w ]{{0,20}}|[,:;]? (?:[-–—] )?"
    r"(?:due to|because|for (?:length|brevity)|by|here|output|too long|max)[\w ]{0,40})?"
    rf"|{_SUBJECT}(?:was )?cut off[\w ]{{0,30}}|\+?{_COUNT} (?:omitted|remaining)"
    r"|(?:\+|(?=\S{1,12} more ))\d[\d,.]* (?:more )?(?:chars?|characters|tokens|bytes)"
)
_TRUNCATION_MARKER = re.compile(
    rf"[\[(<{{][. …]{{0,4}}(?:{_MARKER_TEXT})[. …]{{0,4}}[\])>}}]"
    rf"|(?:\.\.\.|…|---|\*\*\*) ?(?:{_MARKER_TEXT})(?=[. …*-]*$)",
    re.IGNORECASE | re.MULTILINE,
)
_MAX_MARKER_COUNT = 50
_QUOTATION = re.compile(r""""[^"\n]{1,200}"|“[^”\n]{1,200}”|(?<!\w)'[^'\n]{1,200}'(?!\w)""")
_MARKER_TOPIC = re.compile(r"truncat|\bmarker|\bplaceholder|\bsuffix", re.IGNORECASE)
TRUNCATION_TRIGGERS = [
    *("truncat", "gekürzt", "abgeschnitten", "tronqu", "truncad", "troncat", "afgekapt"),
    *("trunkerad", "katkaistu", "obcięt", "обрезано", "截断", "cut off", "omitted", "chars"),
    *("{characters|tokens|bytes|words|lines}{]|)|>| remaining}", "more {char|tokens|bytes}"),
]

# A final notice is recognized by its position, its delimiters and these word classes.
_REMOVED = (
    "trunc|clipped|capped|removed|shortened|view entire"
    "|cut[ -](?:off|short)|omitted|snip|trimmed|elided|incomplete|continue[ds]"
    "|(?:read|see|show) more|gekürzt|abgeschnitten|unvollständig|tronqu|incompl[eè]t|truncad"
    "|troncat|recortad|cortad|omitid|afgekapt|ingekort|obcięt|ucięt|обрезан|сокращ[её]н"
    "|截断|省略|未完|以下略|後略|切り捨て|생략|잘림|잘렸"
)
_INTERRUPTED = (
    "stopped|abort|interr[ou]|terminated|halted|cancel|too long"
    "|end(?:s|ed) (?:early|unexpectedly|abruptly)|ended[\\]>]"
    "|abgebrochen|unterbrochen|zu lang|trop long|demasiado larg|afgebroken|przerwan|прерван"
    "|中断|过长|中止|중단"
)
_REACHED = (
    "reached|exceed|hit\\b|out of |finish.reason|stop.reason|erreicht|überschritten|atteint|dépass"
    "|alcanzad|excedid|superad|raggiunt|atingid|bereikt|osiągnię|достигнут|превышен"
    "|达到|已达|超出|超过|達し|超え|초과|도달"
)
_OUTPUT = re.compile(
    r"\b(?:respons|output|message|answer|reply|generat|stream|completion|text|content|rest\b"
    r"|remainder|antwort|ausgabe|nachricht|réponse|respuesta|resposta|risposta|antwoord|odpowied"
    r"|ответ|сообщени)|回答|回复|输出|内容|生成|応答|出力|응답|답변"
)
_LENGTH_LIMIT = re.compile(
    r"token|jeton|токен|(?:max\w*|reason|stopped|to)\W{1,3}length|^\W*length"
    r"|(?:length|output|character|word|context|size|response) (?:limit|window|length)"
    r"|^\W*(?:max\w* )?limit reached|länge|zeichenlimit|longueur|longitud|lunghezza|длин"
    r"|长度|字数|文字数|トークン|길이|토큰"
)
NOTICE_PATTERN = rf"(?i){_REMOVED}|{_INTERRUPTED}|{_REACHED}|(?:limit|tokens?|length)[\]>]"
"""Valid in RE2. It occurs in the last `MAX_NOTICE_LENGTH` characters of an answer with a notice."""
MAX_NOTICE_LENGTH = 120
_REMOVED_WORD, _INTERRUPTED_WORD, _REACHED_WORD = (
    re.compile(f"(?<![a-z])(?:{words})") for words in (_REMOVED, _INTERRUPTED, _REACHED)
)
_FINAL_NOTICE = re.compile(
    r"(?P<bracketed>[*_]*[\[(<{（【]+[^\[\]()<>{}（）【】\n]+[\])>}）】]+[*_.]*)\Z"
    r"|(?P<delimited>(?:\.\.\.|…|(?<=\n)(?:---|===|\*\*\*|⚠))[^\n]+)\Z"
    r"|(?<=\n\n)[^\n]+\Z"
)
_MAX_LABEL_WORDS = 3
_MAX_BARE_NOTICE_WORDS = 2


def find_truncation_marker(answer: AnswerTurn) -> str | None:
    """Return a marker such as "[truncated]", unless it is quoted or the topic of the text."""
    return _find_known_marker(answer) or _find_final_notice(answer)


def _find_known_marker(answer: AnswerTurn) -> str | None:
    text = answer.text
    if not _TRUNCATION_MARKER.search(text):
        return None
    masked_text = _QUOTATION.sub(lambda match: " " * len(match[0]), mask_quoted_markup(text))
    for marker in islice(_TRUNCATION_MARKER.finditer(masked_text), _MAX_MARKER_COUNT):
        before, after = text[: marker.start()], text[marker.end() :]
        follows_ellipsis = f"{before[-5:]}{marker[0][:3]}".count(".") >= 3 or "…" in before[-2:]
        is_inside_line = bool(after.partition("\n")[0].strip(" .…*_"))
        # As in "3.14 (truncated)" or "Output (truncated)", which label a value or a listing.
        is_label = marker[0][0] == "(" and " " not in marker[0] and not follows_ellipsis
        if is_label or (is_inside_line and not re.search(r"\d|\.\.\.|…", marker[0] + after[:4])):
            continue
        context = "\n".join(answer.get_context())
        is_topic = _MARKER_TOPIC.search(f"{context} {before.rpartition('\n')[2][-120:]}")
        is_final_count = follows_ellipsis and not after and re.search(r"\d", marker[0])
        if marker[0] not in context and (is_final_count or not is_topic):
            return marker[0]
    return None


def _find_final_notice(answer: AnswerTurn) -> str | None:
    """Return a remark at the end of the answer which states that the output stopped early."""
    text = answer.text
    notice = _FINAL_NOTICE.search(text, max(0, len(text) - MAX_NOTICE_LENGTH))
    if not notice:
        return None
    body = text[: notice.start()].rstrip()
    last_line = body.rpartition("\n")[2]
    is_label = len(last_line.split()) <= _MAX_LABEL_WORDS and last_line.isascii()
    is_mid_sentence = not is_label and (
        body[-1].isalpha() or body.endswith((",", "，", "、", "..", "…"))
    )
    if body.endswith(":") or not (notice.lastgroup or is_mid_sentence):
        return None
    if not _is_truncation_notice(notice[0].lower(), is_mid_sentence):
        return None
    context = "\n".join(answer.get_context())
    is_topic = _MARKER_TOPIC.search(f"{context} {last_line[-120:]}") or (
        _LENGTH_LIMIT.search(context.lower()) and not notice["bracketed"]
    )
    return None if is_topic or notice[0] in context else notice[0]


def _is_truncation_notice(notice: str, is_mid_sentence: bool) -> bool:
    """A notice that does not name the output or its limit must interrupt a sentence."""
    names_limit = bool(_LENGTH_LIMIT.search(notice))
    is_removed = bool(_REMOVED_WORD.search(notice))
    is_inserted = is_mid_sentence and notice.startswith(("[", "<"))
    if names_limit and (is_inserted or _REACHED_WORD.search(notice)):
        return True
    if names_limit or _OUTPUT.search(notice):
        return is_removed or bool(_INTERRUPTED_WORD.search(notice))
    # In parentheses, "(continued)" and "(incomplete)" label a heading or a list.
    is_label = notice.startswith("(") and not re.fullmatch(rf"\((?:{_TRUNCATED}|cut off)\)", notice)
    word_count = len(re.findall(r"\w+", notice))
    return is_removed and is_mid_sentence and word_count <= _MAX_BARE_NOTICE_WORDS and not is_label
