"""Filters on the label of a pair."""

from dolci_assets.filters.rule import FilterFamily, FilterRule

FAMILY = FilterFamily("preference", "Pairs that are identical, tied, flipped or too close.")
RULES = [
    FilterRule(
        FAMILY,
        "identical_sides",
        "identical_sides",
        "'chosen and rejected are the same'",
        is_required=True,
    ),
    FilterRule(FAMILY, "tie", "margin = 0", "'both answers have the same score'", is_required=True),
    FilterRule(
        FAMILY,
        "flipped_label",
        "margin < 0",
        "printf('rejected scores %g above chosen', -margin)",
        is_required=True,
    ),
    FilterRule(
        FAMILY,
        "small_margin",
        "round(margin, 9) < $min_margin",
        "printf('the margin is %g', margin)",
    ),
]
