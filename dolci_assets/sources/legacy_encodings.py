"""Detecting and reversing UTF-8 that was decoded as Windows-1250, -1251, Mac Roman or CP437."""

import codecs
import re
from collections import defaultdict
from functools import cache

# The first bytes of Latin, Greek and Cyrillic letters in UTF-8.
_COMMON_LEAD_BYTES = b"\xc3\xc4\xc5\xce\xd0"
_MAX_REPAIR_ROUNDS = 3
# Mac Roman's lead bytes include mathematical signs.
_FORMULA = re.compile("[√≈][π±∞]")


class _CodePage:
    def __init__(self, name: str) -> None:
        # Lenient decoders map an undefined byte to the code point of the same value.
        self._characters = "".join(
            bytes([byte]).decode(name, "ignore") or chr(byte) for byte in range(256)
        )
        self._encoding_map = codecs.charmap_build(self._characters)
        continuation = self._build_class(0x80, 0xBF)
        # Punctuation and CJK punctuation have 0x80 as their second byte.
        lead, second = self._build_class(0xE2, 0xE3), self._characters[0x80]
        punctuation = f"{lead}{second}{continuation}"
        patterns = {self._characters[byte]: continuation for byte in _COMMON_LEAD_BYTES}
        patterns[second] = f"(?<={lead}.){continuation}"
        self.triggers = [(first, re.compile(first + rest)) for first, rest in patterns.items()]
        """A character to look for, and a pattern that starts with it. Both searches are fast."""
        latin = self._build_class(0xC3, 0xC5) + continuation
        other_script = self._build_class(0xCE, 0xD1) + continuation
        self._evidence = re.compile(
            rf"{punctuation}|(?:{other_script}){{3}}|(?<=[a-z]){latin}(?=[a-z])"
            # Two letters may start a correct word, as in Romanian "Ăştia".
            rf"|(?<=[A-Za-z][a-z]){latin}|(?!\w\w){latin}(?=[a-z]{{2}})"
        )

    def _build_class(self, first_byte: int, last_byte: int) -> str:
        return f"[{self._characters[first_byte : last_byte + 1]}]"

    def has_evidence(self, text: str) -> bool:
        return any(not _FORMULA.match(match[0]) for match in self._evidence.finditer(text))

    def reverse_decoding(self, text: str) -> str | None:
        """Return None unless all of `text` is UTF-8 that was decoded with this code page."""
        try:
            return codecs.charmap_encode(text, "strict", self._encoding_map)[0].decode()
        except UnicodeError:
            return None


@cache
def _load_code_pages() -> list[_CodePage]:
    return [_CodePage(name) for name in ("cp1250", "cp1251", "mac_roman", "cp437")]


@cache
def _group_triggers() -> dict[int, list[tuple[str, int, re.Pattern[str], _CodePage]]]:
    """Group the triggers by their first byte in UTF-8. Each also has its last byte."""
    groups = defaultdict(list)
    for page in _load_code_pages():
        for character, pattern in page.triggers:
            first_byte, *_, last_byte = character.encode()
            groups[first_byte].append((character, last_byte, pattern, page))
    return dict(groups)


def contains_legacy_mojibake(text: str, encoded_text: bytes | None = None) -> bool:
    """`encoded_text` contains `text` in UTF-8. A byte is found much faster than a character."""
    encoded_text = encoded_text or text.encode(errors="ignore")
    for first_byte, triggers in _group_triggers().items():
        for character, last_byte, pattern, page in triggers if first_byte in encoded_text else ():
            is_triggered = last_byte in encoded_text and character in text and pattern.search(text)
            if is_triggered and page.has_evidence(text):
                return True
    return False


def repair_legacy_mojibake(text: str) -> str:
    """Repair `text` if one wrong decoding explains all of it. Otherwise return it unchanged."""
    for _ in range(_MAX_REPAIR_ROUNDS):
        pages = (page for page in _load_code_pages() if page.has_evidence(text))
        repaired_text = next(filter(None, (page.reverse_decoding(text) for page in pages)), None)
        if repaired_text is None:
            break
        text = repaired_text
    return text
