"""Secrets and personal contact data. A finding names the kind, and never the value."""

import re
from itertools import pairwise

from dolci_assets.annotate.content_check import ContentCheck
from dolci_assets.filters.rule import FilterFamily, build_check_rules

_SECRET_TRIGGERS = [
    "@",
    "{akia|aiza|gh{p|o|s|u}_|github_pat_|glpat-|hf_|xox{b|p|a|s}-|sk-|{s|r}k_live_|gsk_|npm_}",
    "{private key|private key block}-----",
    "{api|secret|access}{_|-| |}key",
    "{access|auth|api|bot}{_|}token",
    "{client_secret|bearer |password|passwd}",
]
_KEYS = {
    "an AWS key": r"AKIA[A-Z2-7]{16}\b",
    "a Google key": r"AIza[\w-]{35}",
    "a GitHub or GitLab token": r"(?:gh[posu]_|github_pat_|glpat-)[\w-]{20,}",
    "a Slack token": r"xox[bpas]-[\w-]{20,}",
    "an API key": r"(?:sk-(?:(?:proj|ant|svcacct|or)-[\w-]{20,}|[^\W_]{20,})|(?:[sr]k_live|hf"
    r"|gsk|npm)_[^\W_]{24,})",
    "a private key": r"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr]|[\w-]+: .*\n)+([\w+/]{40,})",
    "a key or token": r"(?i:bearer |[a-z_ -]{1,10}(?:key|token|secret)\\?[\"']?(?: is"
    r"| ?[:=]) ?\\?[\"']?)([A-Za-z0-9+/_-]{24,})(?![\w.(])",
    "a password": r"(?i:passw(?:or)?d)\\?[\"']? ?[:=] ?\\?[\"']([^\s\"'\\$<{]"
    r"[^\s\"'\\]{11,60})\\?[\"']",
}
_KEY_PATTERNS = {
    description: re.compile(pattern, re.ASCII) for description, pattern in _KEYS.items()
}
_ACCOUNT = re.compile(r"(?:user|username|login|host|email)\W{0,3}[:=]", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"example|sample|your|dummy|fake|test|placeholder|secret|passw|p@ss|change|xxxx|0000|12345"
    r"|abcde|abc123|a1b2c3",
    re.IGNORECASE,
)

# Each is a country's calling code, and how its mobile numbers start.
_MOBILE_PREFIXES = (  # noqa: SIM905
    "30 69,31 6,32 4[5-9],33 [67],34 [67],351 9,352 6,353 8[35-9],356 [79]9,357 9,358 (?:4|50),"
    "359 8[7-9],36 [237]0,370 6,371 2,372 5,385 9,386 (?:[34][01]|51),39 3,40 7,420 (?:60|7),"
    "421 9,43 6[5-9],44 7,45 [2-6],46 7[02369],48 (?:5[0137]|6[069]|7[2389]|88),49 1[5-7]"
).split(",")
_OWN_NUMBER_PHRASES = [
    "my {phone|cell|mobile|number|telephone|whatsapp|personal number}",
    "{call|text|reach|contact|ring|whatsapp} me",
    "meine {handy|telefon|mobil|ruf|}nummer",
    "mon {numéro|portable|téléphone}",
    "{mi|meu|mio} {n{ú|u}mero|tel{é|e}fon|m{ó|o}vil|telemóvel|cel{l|}ular}",
    "mijn {telefoon|gsm|06-|mobiele |}nummer",
    "mit{t|} {telefon|mobil|}nummer",
    "{mój|moje|môj|moj|moja} {numer|číslo|telef|broj|številka|mobil}",
    "{puhelinnumeroni|numeroni|minu {telefon|number}|telefonszámom|mobilszámom}",
    "{mano {telefon|numer}|mans {tālru|telefon|numur}|numărul meu|telefonul meu}",
    "{m'uimhir|numru tiegħi|{το τηλέφωνό|το κινητό|ο αριθμός} μου}",
    "{моят {телефон|номер}|телефонът ми|номерът ми}",
]
_CONTACT_TRIGGERS = [
    "@",
    *_OWN_NUMBER_PHRASES,
    *(f"+{prefix.split()[0]}" for prefix in _MOBILE_PREFIXES),
]
_MOBILE = re.compile("|".join(_MOBILE_PREFIXES).replace(" ", ""))
_INTERNATIONAL = re.compile(r"\+\d(?:[ ()\u00a0-]{0,2}\d){9,12}(?![\d=*/^+]|\.\d)")
_INTRODUCED_NUMBER = re.compile(
    r"[^\d\n.?!+(]{6,45}([+(]?\d(?:[ ()/.\u00a0-]{0,2}\d){7,13})(?![\d,]\d)"
)
# Toll-free numbers, numbers reserved for fiction, and obvious placeholders.
_NON_PERSONAL_NUMBER = re.compile(
    r"^1?8(?:00|88|77|66|55|44|33)|^0800|555\d{4}$|^1?555|7700900|(\d)\1{4}|12345|23456|98765|87654"
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./-]\d\d?[./-]\d{4}\b")

_LOCAL_PART = re.compile(r"(?<!\\)\w[\w.+-]{0,63}\Z")
_DOMAIN = re.compile(
    r"@((?:[a-z0-9-]{1,63}\.){1,4}(?:com|org|net|edu|gov|int|info|biz|[a-z]{2}))\b(?!\(|\.\w)"
)
_LOGIN = re.compile(r"://[\w.-]{1,40}:([^\s/@:$<{]{8,60})\Z")
_MAIL_PROVIDERS = re.compile(
    r"(?:gmail|googlemail|yahoo|hotmail|outlook|live|msn|aol|icloud|me|proton|protonmail|gmx|web"
    r"|t-online|orange|free|wanadoo|laposte|libero|virgilio|seznam|centrum|wp|onet|o2|interia|abv"
    r"|freemail|citromail|sapo|inbox|azet|telenet|ziggo|yandex|qq|163)\.(?:com?\.)?[a-z]{2,3}"
    r"|mail\.ru"
)
_FULL_NAME = re.compile(r"[^\W\d_]+[._][^\W\d_]{3,}(?:-[^\W\d_]+)?\d{0,4}")
_PLACEHOLDER_WORDS = (
    "example|exemple|ejemplo|esempio|exemplo|beispiel|voorbeeld|przyklad|priklad|esimerkki|exempel"
    "|eksempel|pelda|sample|test|dummy|fake|your|domain|company|firma|empresa|entreprise|xyz"
    "|abc|xxx"
)
_PLACEHOLDER_DOMAIN = re.compile(
    rf"{_PLACEHOLDER_WORDS}|acme|contoso|^(?:e?mail|my\w+|university|school|business|\w*corp)\."
    rf"|\.(?:invalid|local)$"
)
_PLACEHOLDER_OR_ROLE = re.compile(
    rf"{_PLACEHOLDER_WORDS}|name|naam|user|mail|sender|recipient|receiver|someone|address|account|muster"
    r"|info|support|contact|kontakt|service|sales|admin|office|team|help|press|reply|customer|hello"
    r"|^(?:john|jane|j)[._]?(?:doe|smith)?\d*$|doe\d*$|^(?:alice|bob|foo|bar|me|you|my\w*|.)\d*$"
    r"|first.?last|prenom|nom$|nombre|cognome|jean.?dupont|mario.?rossi|jan.?(?:kowalski|novak)"
    r"|juan.?perez|meikalainen"
)


def find_secret(before: str, after: str) -> str | None:
    if after.startswith("@"):
        login = _LOGIN.search(before)
        return "a password in a link" if login and _is_random(login[1]) else None
    for description, pattern in _KEY_PATTERNS.items():
        if (match := pattern.match(after)) and _is_random(match[match.lastindex or 0]):
            # A password with no account nearby is not a credential: a tool may have generated it.
            return (
                description
                if description != "a password" or _ACCOUNT.search(before + after)
                else None
            )
    return None


def find_contact_data(before: str, after: str) -> str | None:
    if after.startswith("@"):
        return "an e-mail address" if _is_personal_address(before, after) else None
    return "a phone number" if _is_personal_number(before, after) else None


def _is_random(value: str) -> bool:
    """Random values often change character class. Placeholders are mostly words."""
    character_classes = [
        (character.isdigit(), character.isupper()) for character in value if character.isalnum()
    ]
    transition_count = sum(left != right for left, right in pairwise(character_classes))
    looks_generated = transition_count >= len(character_classes) / 4 or value.startswith(
        ("AKIA", "xox", "MI", "b3Bl")
    )
    return looks_generated and len(set(value)) >= 8 and not _PLACEHOLDER.search(value)


def _is_personal_address(before: str, after: str) -> bool:
    """A private mailbox, or a person's full name at any domain."""
    domain = _DOMAIN.match(after.lower())
    local = domain and _LOCAL_PART.search(before[-66:].lower().replace("\\n", " "))
    if (
        not (domain and local)
        or _PLACEHOLDER_DOMAIN.search(domain[1])
        or _PLACEHOLDER_OR_ROLE.search(local[0])
    ):
        return False
    return bool(_MAIL_PROVIDERS.fullmatch(domain[1]) or _FULL_NAME.fullmatch(local[0]))


def _is_personal_number(before: str, after: str) -> bool:
    """A European mobile number, or any that the writer calls their own."""
    if match := _INTRODUCED_NUMBER.match(after):
        return not (
            _DATE.match(match[1]) or _NON_PERSONAL_NUMBER.search(re.sub(r"\D", "", match[1]))
        )
    match = None if before[-1:].isalnum() else _INTERNATIONAL.match(after)
    digits = re.sub(r"\(0\)|\D", "", match[0]) if match else ""
    return bool(_MOBILE.match(digits)) and not _NON_PERSONAL_NUMBER.search(digits)


FAMILY = FilterFamily("sensitive_data", "Rows that hold a credential or a person's contact data.")
RULES = [
    *build_check_rules(FAMILY, ContentCheck("secret", _SECRET_TRIGGERS, find_secret)),
    *build_check_rules(FAMILY, ContentCheck("contact_data", _CONTACT_TRIGGERS, find_contact_data)),
]
