"""Unit tests of truncated or modified files: artifacts, model responses and sources."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from dolci_assets.config.project import Project
from dolci_assets.errors import InputError, OutsideError
from dolci_assets.models.response_store import ResponseStore
from dolci_assets.sources import local, pinning
from dolci_assets.storage import artifacts
from dolci_assets.storage.artifacts import ARTIFACT_MANIFEST_NAME, ArtifactStore
from dolci_assets_tests.support.project_builder import make_pairs, make_random_text

REQUEST_KEYS = [bytes([number]) for number in range(200)]


def replace_bytes(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


@pytest.fixture
def store(tmp_path):
    store = ArtifactStore(tmp_path / "store")
    with store.create_temporary_directory() as directory:
        (directory / "violations.txt").write_text("three")
        store.commit_artifact(directory, "gates", "key", {"rows": 3})
    return store


def test_store_ignores_artifact_when_manifest_is_modified(store):
    assert store.get_artifact("gates", "key", dict).metadata == {"rows": 3}
    replace_bytes(store.root / "gates/key" / ARTIFACT_MANIFEST_NAME, b'"rows": 3', b'"rows": 0')
    assert store.get_artifact("gates", "key", dict) is None


def test_store_ignores_artifact_copied_to_another_key(store):
    shutil.copytree(store.root / "gates/key", store.root / "gates/other")
    assert store.get_artifact("gates", "other", dict) is None


def test_store_hashes_copied_artifact_once(store, tmp_path, monkeypatch):
    copied_store = ArtifactStore(shutil.copytree(store.root, tmp_path / "copy"))
    assert copied_store.get_artifact("gates", "key", dict)
    monkeypatch.delattr(artifacts, "hash_file")
    assert copied_store.get_artifact("gates", "key", dict)


@pytest.fixture
def responses_path(tmp_path):
    path = tmp_path / "dolci.responses.sqlite"
    with closing(ResponseStore(path)) as responses:
        for key in REQUEST_KEYS:
            responses.save_response(
                key, {"message": {"content": f"Answer {key.hex()}. {make_random_text(key)}"}}
            )
    return path


@pytest.mark.parametrize("fraction", [0, 0.001, 0.5, 0.99])
def test_response_store_rejects_truncated_file_without_modifying_it(responses_path, fraction):
    os.truncate(responses_path, int(fraction * responses_path.stat().st_size))
    truncated_content = responses_path.read_bytes()
    with (
        pytest.raises(InputError, match="Restore"),
        closing(ResponseStore(responses_path)) as responses,
    ):
        list(map(responses.get_response, REQUEST_KEYS))
    assert responses_path.read_bytes() == truncated_content


@pytest.mark.parametrize("corrupt_bytes", [b"Answer 70", b"Answer\xff07", b'Answer"07'])
def test_response_store_rejects_and_retries_only_corrupt_response(responses_path, corrupt_bytes):
    replace_bytes(responses_path, b"Answer 07", corrupt_bytes)
    with closing(ResponseStore(responses_path)) as responses:
        with pytest.raises(InputError, match="dolci responses retry"):
            responses.get_response(REQUEST_KEYS[7])
        assert responses.delete_errors() == 1
        assert [key for key in REQUEST_KEYS if not responses.get_response(key)] == [REQUEST_KEYS[7]]


def test_response_store_reports_lock_when_open_elsewhere(responses_path, monkeypatch):
    with closing(ResponseStore(responses_path)):
        monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, timeout=0))
        with pytest.raises(OutsideError, match="Another program"):
            ResponseStore(responses_path)


def rewrite_source(path):
    path.write_text(json.dumps(make_pairs("q", 1)[0]) + "\n")


@pytest.mark.parametrize("modify_source", [rewrite_source, os.unlink])
@pytest.mark.parametrize("read_error", [None, EOFError("unexpected end of file")])
def test_pins_reject_source_that_changes_during_read(
    project, monkeypatch, modify_source, read_error
):
    """The change is detected even if file timestamps are too coarse to show it."""
    monkeypatch.setattr(pinning, "get_file_signature", lambda path: [0])
    monkeypatch.setattr(local, "_MIN_FILE_AGE_NS", 10**12)
    pins = pinning.PinResolver(Project.open(project.add_source("data", make_pairs("p", 1)).save()))
    with (
        pytest.raises(InputError, match="changed during the build"),
        pins.open_files("data") as paths,
    ):
        modify_source(paths["data.jsonl"])
        if read_error:
            raise read_error
