"""Filters on the language of a row."""

from dolci_assets.filters.rule import FilterFamily, FilterRule

FAMILY = FilterFamily(
    "language",
    "Rows that contradict their declared language, or are answered in another.",
    stage="language",
)
RULES = [
    FilterRule(
        FAMILY,
        "wrong_language",
        "contradicted_by IS NOT NULL",
        "printf('declared %s, but written in %s', language, contradicted_by)",
        "prompt",
    ),
    FilterRule(
        FAMILY,
        "answer_language",
        "answer_language IS NOT NULL",
        "printf('asked in %s, but answered in %s', language, answer_language)",
    ),
    FilterRule(
        FAMILY,
        "answer_language",
        "han_fraction > $max_han_share",
        "printf('%.0f%% of the answer is in Chinese characters', 100 * han_fraction)",
    ),
]
