import duckdb

from dolci_assets import api
from dolci_assets.storage.database import SqlSession


def test_review_query_is_retried_when_out_of_memory(built_project, monkeypatch):
    expected = api.explain("leak", built_project.root)
    fetch_table, errors = SqlSession.fetch_table, [duckdb.OutOfMemoryException("simulated")]

    def fail_once(session, query, /, **parameters):
        if errors:
            raise errors.pop()
        return fetch_table(session, query, **parameters)

    monkeypatch.setattr(SqlSession, "fetch_table", fail_once)
    assert api.explain("leak", built_project.root) == expected
    assert not errors
