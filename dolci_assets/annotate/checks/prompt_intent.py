"""Detects prompts that request another language or repetition, which filters then allow."""

import re
from functools import cache, lru_cache

from iso639 import Lang, is_language

from dolci_assets.text import langid

_TRANSLATE = (
    "translat|übersetz|tradu[cizkt]|traduç|vertaal|vertal|översätt|oversæt|käänn|kääntä|tõl[gk]"
    "|tłumacz|p[řr]elo[žz]|p[řr]eklad|preve[ds]|prevo[dđ]|prijevod|fordít|išver[ts]|vertim|tulko"
    "|aistri|μετ[αά]φρ[αά]|преве[дж]|превод|перев[ео]д|multiling|biling"
)
# How the names of the EU's languages, and of a few others, start in those languages.
_LANGUAGE_NAME_PREFIXES = {
    "bg": "b[uúo]lg[aá]r|bułgar|bulhar|bugars|bulgaa|bulgār|bulgáir|βουλγ[αά]ρ|българ",
    "cs": "czech|tschech|tchèq|checo|ceco|tsjech|tjeck|tjekk|t[sš]ek|tšeh|czesk|[čć]e[sš][kt]|cseh"
    "|ceh[aă]|[čċ]e[kh]|seicis|τσ[εέ]χ|чешк",
    "da": "d[aäá]ni[sš]|danois|dan[eé][sz]|dinamarq|deens|d[aá]n[sš][kčt]|tanska|taani|duńsk|dán"
    "|dan[ųi]|dāņ|danmhairg|δαν[ιέ]|датск",
    "de": "german|deutsch|allemand|alem[aáã]|tedesc|duits|tysk|saksa|niemieck|n[ěe]m[eč]|njemač"
    "|nemš|német|vokie|vācu|gh?earmáin|ġermani|γερμαν|немск",
    "el": "greek|griech|grec|grieg|greg[oa]|grieks|grek|græsk|kreik|kreek|[řr]e[cč][kt]|gréč|gréck"
    "|grčk|gršk|gršč|görög|graik|grieķ|gréig|ελλην|гръцк",
    "en": "engl|engels|angl|ingl|angiel|angol|engle|bh?éarla|angļ|αγγλ|англ",
    "es": "spani|spaan|spansk|espa(?:ñ|gn|nh|nj)|castell|spagnol|hispaan|hiszpa|[šs]pan[ěij]"
    "|spanyol|španš"
    "|ispan|spāņ|spáinn|ισπαν|испан",
    "et": "eston|estn|ests|est[óų]|eesti|viro[nk]|észt|igauņ|eastóin|εσθον|естон",
    "fi": "finn|fins|finland|fin[eê]s|fińsk|fín[sč]|finš|suom|soome|somu|fh?ionlainn|φινλανδ"
    "|финск|финланд",
    "fr": "french|fran[cçzs]|ranska|prantsus|prancūz|franč|fh?rainc|franċ|γαλλ|френск",
    "ga": "irish|irisch|irland|iers|ir[sl]|iiri|ír(?:ül|re|\\b)|airi[ųš]|īru|gh?aeilge|gael"
    "|ιρλανδ|ирланд",
    "hr": "[ck]roa[tț]|croát|horva|horvá|chorw|chorv|hrva|cróit|κροατ|хърват",
    "hu": "hungar|ungar|hongr|h[úu]ngar|ungher|hongaar|unger|unkar|węgier|maďar|mađar|madžar|magyar"
    "|maghiar|vengr|ungār|ungáir|ουγγρ|унгар",
    "it": "ital|itaal|włosk|talian|talijan|olasz|itāļ|iodáil|taljan|ιταλ|итали",
    "lt": "lithuan|litau|lituan|litouw|liettua|leedu|litew|lit[eoa]v|litv|lietuv|liotuáin"
    "|litwan|λιθουαν|литов",
    "lv": "latvi|lett(?:is|on)|lets|let[oóã]|läti|łotew|lotyš|laitvis|latv|λετον|латви",
    "mt": "malt[aeéêsšži]|málta|mh?áltais|μαλτ|малт",
    "nl": "dutch|niederl|n[eé]erland|holland|holand|oland|nederl|niderl|nizozem|nīderl|ollainn"
    "|ολλανδ|нидерланд|холанд",
    "pl": "polish|polni|polon|polac|pools|pol[sšj][ktač]|poľ[sš]|puola|poola|lengyel|lenk[ųi]"
    "|poļu|ph?olainn|pollakk|πολων|полск",
    "pt": "portug|portoghe|ph?ortaing|πορτογαλ|португал",
    "ro": "rom[aâá]n[iaă]|rum[äaæeuā]+[nņ]|roumain|r[ou]men|roemeen|romun|román|rómáin|ρουμαν"
    "|румън",
    "sk": "slo[vw]a[kcqčš]|eslovac|słowack|szlovák|slovāk|slóvaic|slovenč|slovensk|σλοβ[αά]κ"
    "|словаш",
    "sl": "slo[vw][eèé]+n|esloven|słoweń|szlovén|slovin|slovēn|slovėn|slóivéin|σλοβ[εέ]ν|словен",
    "sv": "swed|schwed|suéd|suec|sved|zweeds|svensk|ruots|rootsi|szwedz|[šs]v[ée]d|zviedr"
    "|sualainn|żvedi|σουηδ|шведск",
    "zh": "chin[eo]|mandarin|cines|kines|kiina|hiina|chińsk|čín[sš]|kitaj|kínai|kin[ųė]|ķīn"
    "|sínis|ċiniż"
    "|κιν[εέ]ζ|китай|hanzi|pinyin|cantonese",
    "ja": "jap[aoóā]+[nńņ]|japán|jaapan|giappon|sh?eapáin|ġappun|ιαπων|япон|kanji|haiku",
    "ru": "russ|rus[oksųă]|rušt|rušč|rosyjsk|rysk|venäj|vene|orosz|kriev|rúis|ρ[ωώ]σικ|рус",
}
_WORD = re.compile(r"[^\W\d_]{2,16}")
_UNSPACED_NAME = re.compile("翻[译譯訳]|번역|[英德法俄汉漢日韩中本牙利][语語文]")
_NUMBER_WORDS = {"ten": 10, "twelve": 12, "fifteen": 15, "twenty": 20, "thirty": 30, "forty": 40}
_NUMBER_WORDS |= {"fifty": 50, "hundred": 100, "thousand": 1000}
_REPEAT_COUNT = re.compile(
    rf"((?<!\d)\d{{1,5}}|\b(?:{'|'.join(_NUMBER_WORDS)}))[ -]?"
    r"(?:x\b|times|mal|fois|veces|volte|vezes|keer|gånger|gange|kertaa|korda"
    r"|kr[aá]t|razy|puta|de ori|ori|kart|reiz|sz[oeö]r|darba|h?uair|φορές|пъти|раз|次|遍|回|번)"
)


def is_language_requested(prompt: str, prompt_language: str) -> bool:
    """Return True if `prompt` requests a translation or names another language."""
    prompt = prompt.lower()
    named_languages = (_find_named_languages(word) for word in set(_WORD.findall(prompt)))
    return any(codes - {prompt_language} for codes in named_languages if codes) or bool(
        _UNSPACED_NAME.search(prompt)
    )


def is_repetition_requested(prompt: str, repeats: list[int]) -> bool:
    """Return True for a prompt such as "Write it 50 times". One extra repeat is allowed."""
    counts = (
        _NUMBER_WORDS.get(value) or int(value) for value in _REPEAT_COUNT.findall(prompt.lower())
    )
    return any(count > 2 and 0 <= value - count <= 1 for count in counts for value in repeats)


@lru_cache(maxsize=1 << 16)
def _find_named_languages(word: str) -> set[str]:
    combined_pattern, patterns = _compile_name_patterns()
    return (
        {code for code in patterns if patterns[code].match(word)}
        if combined_pattern.match(word)
        else set()
    )


@cache
def _compile_name_patterns() -> tuple[re.Pattern[str], dict[str, re.Pattern[str]]]:
    english = {
        code: rf"{re.escape(Lang(code).name.split()[0].lower())}\b"
        for code in langid.list_languages()
        if is_language(code) and " " not in Lang(code).name.split(" (")[0]
    }
    names = english | _LANGUAGE_NAME_PREFIXES | {"any": f"(?:prze|le|it|t)?(?:{_TRANSLATE})"}
    return re.compile("|".join(names.values())), {code: re.compile(names[code]) for code in names}
