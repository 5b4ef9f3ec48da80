"""Durability of dolci.responses.sqlite."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from dolci_assets.config.project import Project
from dolci_assets.errors import InputError
from dolci_assets.models.project_responses import open_response_store
from dolci_assets.models.response_store import ResponseStore
from dolci_assets_tests.support.project_builder import make_pairs

RESPONSE = {"message": {"content": "Text."}}
KILLED_WRITER_SCRIPT = """
import os, pathlib, sys
from dolci_assets.models.response_store import ResponseStore
store = ResponseStore(pathlib.Path(sys.argv[1]))
for index in range(20):
    store.save_response(bytes([index]), {"message": {}})
with store.open_transaction():
    for index in range(20, 200):
        store.save_response(bytes([index]), {"message": {"content": "x" * 50_000}})
    os.kill(os.getpid(), 9)
"""


def test_store_file_alone_is_complete_when_writer_is_killed(tmp_path):
    path = tmp_path / "store.sqlite"
    assert (
        subprocess.run([sys.executable, "-c", KILLED_WRITER_SCRIPT, path], check=False).returncode
        == -9
    )
    assert not list(tmp_path.glob("*-wal"))
    with closing(sqlite3.connect(shutil.copy(path, tmp_path / "copy.sqlite"))) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("SELECT count(*) FROM responses").fetchone() == (20,)


@pytest.fixture
def store_with_wal(tmp_path):
    """A store as a killed build in WAL mode left it, with one response only in the -wal file."""
    original_path, path = tmp_path / "original.sqlite", tmp_path / "store.sqlite"
    ResponseStore(original_path).close()
    with closing(sqlite3.connect(original_path, isolation_level=None)) as db:
        db.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL")
        db.execute("INSERT INTO responses VALUES (?, ?)", (b"key", '{"message": {}}'))
        for suffix in ("", "-wal"):
            shutil.copy(f"{original_path}{suffix}", f"{path}{suffix}")
    return path


def test_store_recovers_existing_wal_file(store_with_wal):
    with closing(ResponseStore(store_with_wal)) as store:
        assert store.get_response(b"key") == {"message": {}}
        assert not list(store_with_wal.parent.glob("*-wal"))


def test_store_ignores_wal_file_when_main_file_was_deleted(store_with_wal):
    store_with_wal.unlink()
    with closing(ResponseStore(store_with_wal)) as store:
        assert not store.has_responses()


def test_open_response_store_warns_until_restored_when_used_store_is_deleted(project, caplog):
    loaded_project = Project.open(project.add_source("data", make_pairs("p", 1)).save())
    with closing(open_response_store(loaded_project)) as store:
        store.save_response(b"key", RESPONSE)
    open_response_store(loaded_project).close()
    assert not caplog.messages
    backup_path = loaded_project.responses_file.rename(project.root / "backup")
    for _ in range(2):
        open_response_store(loaded_project).close()
    backup_path.replace(loaded_project.responses_file)
    open_response_store(loaded_project).close()
    assert ["Restore it" in message for message in caplog.messages] == [True, True]


def test_open_response_store_warns_when_only_run_log_shows_responses(project, caplog):
    project.write("out/runs.jsonl", '{"model_calls": {"calls": 2, "tokens": 60}}\n')
    open_response_store(Project.open(project.add_source("data", make_pairs("p", 1)).save())).close()
    assert "dolci.responses.sqlite" in caplog.text


def test_store_rejects_newer_format(tmp_path):
    ResponseStore(path := tmp_path / "store.sqlite").close()
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="Upgrade dolci"):
        ResponseStore(path)
