"""Filters on repetition in the answer that is trained towards."""

from dolci_assets.filters.rule import FilterFamily, FilterRule

FAMILY = FilterFamily("repetition", "Rows whose answer loops or repeats itself.")


def _build_count_rule(unit: str, template: str) -> FilterRule:
    column = f"{unit}_repeats"
    return FilterRule(
        FAMILY, "repetition", f"{column} > $max_{column}", f"printf('{template}', {column})"
    )


RULES = [
    _build_count_rule("loop", "a passage comes %d times in a row"),
    FilterRule(
        FAMILY,
        "repetition",
        "repeated_share > $max_repeated_share",
        "printf('%.0f%% of the answer has been said four times before', 100 * repeated_share)",
    ),
    _build_count_rule("paragraph", "a paragraph comes %d times"),
    _build_count_rule("sentence", "a sentence comes %d times"),
    _build_count_rule("phrase", "a phrase comes %d times"),
]
