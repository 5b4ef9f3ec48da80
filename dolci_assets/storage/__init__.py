"""The stage contract, the artifact store, executors, caches, the ledger and the DuckDB file."""
