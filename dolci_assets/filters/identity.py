"""Filters on what the assistant says about itself."""

from dolci_assets.filters.rule import FilterFamily, FilterRule

FAMILY = FilterFamily(
    "identity", "Rows in which the assistant claims another model's identity or knowledge cutoff."
)
RULES = [
    FilterRule(
        FAMILY,
        "identity",
        "len(list_filter(providers, lambda name: NOT list_contains($own_names::TEXT[], name))) > 0",
        "'the assistant ties itself to ' || array_to_string(providers, ', ')",
    ),
    FilterRule(
        FAMILY,
        "knowledge_cutoff",
        "knowledge_cutoff_year <> coalesce($own_cutoff_year::TEXT, '')",
        "'the assistant dates its knowledge to ' || knowledge_cutoff_year",
    ),
]
