import errno
import os
import sqlite3
from contextlib import closing

import duckdb
import pytest

from dolci_assets import api
from dolci_assets.errors import InputError, OutsideError, find_storage_error
from dolci_assets.storage import garbage_collection
from dolci_assets_tests.support.project_builder import make_pairs


def make_os_error(number, filename=None):
    return OSError(number, os.strerror(number), filename)


def test_api_raises_outside_error_when_disk_is_full(project, monkeypatch):
    def raise_disk_full(*_, **__):
        raise make_os_error(errno.ENOSPC)

    monkeypatch.setattr(garbage_collection, "collect_garbage", raise_disk_full)
    with pytest.raises(OutsideError, match="The disk is full"):
        api.gc(project.add_source("data", make_pairs("p", 1)).save())


@pytest.mark.parametrize(
    ("error", "expected_type"),
    [
        (OSError(errno.ENOSPC, "Error writing bytes to file."), OutsideError),
        (make_os_error(errno.EDQUOT), OutsideError),
        (make_os_error(errno.EACCES, "No space left on device.jsonl"), InputError),
        (make_os_error(errno.EROFS), InputError),
        (OSError("I/O error: No space left on device (os error 28)"), OutsideError),
        (duckdb.IOException('Could not write file "a": No space left on device'), OutsideError),
        (duckdb.IOException('Cannot open file "a": Permission denied'), InputError),
        (make_os_error(errno.EISDIR, "Permission denied"), type(None)),
        (duckdb.ConversionException("Could not convert 'Permission denied' to INT32"), type(None)),
        (KeyError("No space left on device"), type(None)),
    ],
    ids=str,
)
def test_find_storage_error_classifies_error_and_its_wrapper(error, expected_type):
    wrapper = ValueError()
    wrapper.__context__ = error
    assert type(find_storage_error(error)) is type(find_storage_error(wrapper)) is expected_type


@pytest.mark.parametrize(
    ("script", "expected_type"),
    [
        ("PRAGMA max_page_count = 1; CREATE TABLE t (a)", OutsideError),
        ("PRAGMA query_only = 1; CREATE TABLE t (a)", InputError),
        ("SELECT * FROM 'disk is full'", type(None)),
    ],
)
def test_find_storage_error_classifies_sqlite_result_code(script, expected_type):
    with closing(sqlite3.connect(":memory:")) as db, pytest.raises(sqlite3.Error) as raised:
        db.executescript(script)
    assert type(find_storage_error(raised.value)) is expected_type
