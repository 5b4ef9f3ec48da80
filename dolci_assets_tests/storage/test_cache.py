import asyncio
import sqlite3
from contextlib import closing

import pytest

from dolci_assets.sources.messages import message
from dolci_assets.steps import verification
from dolci_assets.storage.cache import ChecksummedCache
from dolci_assets.verify.verdict import Verdict


def execute_sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(statement)


def test_cache_computes_each_key_once_per_namespace(tmp_path):
    computed_keys = []

    def compute(keys):
        computed_keys.extend(keys)
        return [key.upper().encode() for key in keys]

    first, second = (ChecksummedCache(tmp_path / "cache", name) for name in ("first", "second"))
    assert first.get_or_compute(["a", "b", "a"], compute) == [b"A", b"B", b"A"]
    assert first.get_or_compute(["c", "b"], compute) == [b"C", b"B"]
    second.get_or_compute(["b"], compute)
    assert computed_keys == ["a", "b", "c", "b"]


@pytest.mark.parametrize(
    "assignment",
    [
        "value = x'00'",
        "value = NULL",
        "value = CAST(x'ff' AS TEXT)",
        "checksum = NULL",
        "(value, checksum) = (SELECT value, checksum FROM entries WHERE rowid = 2)",
    ],
)
def test_cache_misses_when_entry_is_altered(tmp_path, assignment):
    cache = ChecksummedCache(tmp_path / "cache", "test")
    cache.write_entries({"a": b"A", "b": b"B"})
    execute_sql(tmp_path / "cache", f"UPDATE entries SET {assignment} WHERE rowid = 1")
    assert cache.read_entries(["a", "b"]) == {"b": b"B"}


def test_cache_restarts_empty_when_file_is_corrupt(tmp_path):
    cache = ChecksummedCache(tmp_path / "cache", "test")
    (tmp_path / "cache").write_bytes(b"corrupt" * 100)
    assert cache.get_or_compute(["a"], lambda keys: [b"A"]) == [b"A"]
    assert cache.read_entries(["a"]) == {"a": b"A"}


def test_checker_reruns_program_when_cached_verdict_is_altered(tmp_path, monkeypatch):
    calls = []
    verdict = Verdict(False, "failed", "code/1", 0.0)
    monkeypatch.setattr(verification, "verify", lambda *call: calls.append(call) or verdict)
    path = tmp_path / "verdicts.sqlite"

    def get_verdict():
        turn = message("assistant", "x = 1")
        return asyncio.run(
            verification.CachedVerifier(path, 1).verify("code", turn, {"tests": ["assert 0"]})
        )

    assert (get_verdict().passed, get_verdict().passed, len(calls)) == (False, False, 1)
    execute_sql(path, "UPDATE entries SET value = replace(value, 'false', 'true')")
    assert (get_verdict().passed, len(calls)) == (False, 2)
