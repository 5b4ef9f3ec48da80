"""Plans, reports, audits, row lineage and release comparisons."""
