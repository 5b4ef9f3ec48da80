import duckdb
import pytest

from dolci_assets.storage import database

UNSPILLABLE_QUERY = "SELECT len(list(n)) FROM range(8_000_000) AS numbers(n)"


def test_database_retries_with_more_memory_when_query_cannot_spill(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_MIB_PER_WORKER", 8)
    db = database.Database(1, tmp_path)
    count_rows = lambda: db.open_session({}).fetch_rows(UNSPILLABLE_QUERY)
    with pytest.raises(duckdb.OutOfMemoryException):
        count_rows()
    assert db.retry_on_out_of_memory(count_rows) == [(8_000_000,)]
