"""Normalization of language and domain labels."""

import re
import unicodedata
from functools import lru_cache

from iso639 import Lang, is_language

UNKNOWN_LANGUAGE = "und"

# Code datasets put these in their `language` column, and each is also an ISO 639 code or name.
_NOT_LANGUAGES = {"ada", "asm", "cpp", "css", "lua", "mul", "nim", "php", "sql", "und", "zxx"}
# These placeholders are ISO 639 codes too.
_NOT_LANGUAGES |= {"all", "mix", "na", "nan", "nil", "unk"}
_LANGUAGE_ALIASES = {
    "greek": "el",
    "farsi": "fa",
    "iw": "he",
    "malay": "ms",
    "nepali": "ne",
    "punjabi": "pa",
    "slovene": "sl",
    "swahili": "sw",
    "filipino": "tl",
    "fil": "tl",
    "mandarin": "zh",
    "simplified chinese": "zh",
    "traditional chinese": "zh",
}
_DOMAIN_ALIASES = {
    "coding": "code",
    "programming": "code",
    "maths": "math",
    "mathematics": "math",
    "if": "instruction_following",
    "precise_if": "instruction_following",
    "precise_instruction_following": "instruction_following",
    "tools": "tool_use",
    "function_calling": "tool_use",
}


@lru_cache(maxsize=4096)
def normalize_language(name: str) -> str | None:
    """Return `de` for German, DE, deu_Latn or de-AT, or None if `name` is no human language."""
    base = re.split(r"[-_(.]", unicodedata.normalize("NFKC", name).lower())[0].strip()
    base = _LANGUAGE_ALIASES.get(base, base)
    identifier = base if len(base) <= 3 else base.title()
    if base in _NOT_LANGUAGES or not is_language(identifier):
        return None
    language = Lang(identifier)
    macro = language.macro()
    return language.pt1 or (macro and macro.pt1) or language.pt3 or None


@lru_cache(maxsize=4096)
def normalize_domain(name: str) -> str | None:
    """Return `tool_use` for "Tool Use". A custom domain is only converted to snake case."""
    slug = re.sub(r"[\W_]+", "_", name.lower()).strip("_")[:40]
    return _DOMAIN_ALIASES.get(slug, slug) or None
