import gzip
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dolci_assets import api
from dolci_assets.errors import InputError
from dolci_assets.sources.files import expansion
from dolci_assets_tests.sources.reading import pick_records
from dolci_assets_tests.sources.shard_reader import write_rows
from dolci_assets_tests.support.project_builder import make_pairs

MB = 1 << 20


def repeat_text(count):
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), ["x" * MB])


def write_ipc(path, column):
    table, options = pa.table({"prompt": column}), pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_file(path, table.schema, options=options) as writer:
        writer.write_table(table)


def write_parquet(path, column, **options):
    pq.write_table(pa.table({"prompt": column}), path, compression="zstd", **options)


WRITERS = {
    "dictionary.parquet": lambda path, megabytes: write_parquet(path, repeat_text(megabytes)),
    "no_schema.parquet": lambda path, megabytes: write_parquet(
        path, repeat_text(megabytes), store_schema=False
    ),
    "plain.parquet": lambda path, megabytes: write_parquet(
        path, ["x" * MB] * megabytes, use_dictionary=False
    ),
    "list.parquet": lambda path, megabytes: write_parquet(
        path, pa.ListArray.from_arrays([0, megabytes], repeat_text(megabytes)), store_schema=False
    ),
    "nulls.parquet": lambda path, megabytes: write_parquet(
        path, pa.nulls(megabytes * 8192, pa.string())
    ),
    "dictionary.arrow": lambda path, megabytes: write_ipc(path, repeat_text(megabytes)),
    "zstd.arrow": lambda path, megabytes: write_ipc(path, ["x" * MB] * megabytes),
    "rows.jsonl.gz": lambda path, megabytes: path.write_bytes(
        gzip.compress((b'{"prompt": "' + b"x" * MB + b'"}\n') * megabytes)
    ),
    "rows.csv.gz": lambda path, megabytes: path.write_bytes(
        gzip.compress(b"prompt\n" + (b"x" * MB + b"\n") * megabytes)
    ),
    "blank.jsonl.gz": lambda path, megabytes: path.write_bytes(
        gzip.compress(b'{"prompt": "a"}\n' + (b" " * MB + b"\n") * megabytes)
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_read_records_raises_only_when_file_expands_past_limit(tmp_path, monkeypatch, name):
    monkeypatch.setattr(expansion, "MIN_EXPANSION_LIMIT_BYTES", 16 * MB)
    WRITERS[name](tmp_path / name, 2)
    assert pick_records(tmp_path / name)
    WRITERS[name](tmp_path / name, 40)
    with pytest.raises(InputError, match="expands to over 16 MB"):
        pick_records(tmp_path / name)


def test_audit_leaves_no_temporary_directory_when_file_expands_to_gigabytes(tmp_path, monkeypatch):
    write_parquet(tmp_path / "a.parquet", repeat_text(3000), store_schema=False)
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    with pytest.raises(InputError, match="expands to over 256 MB"):
        api.audit(tmp_path / "a.parquet")
    assert list((tmp_path / "tmp").iterdir()) == []


def test_audit_leaves_no_temporary_directory_when_terminated(tmp_path):
    temporary_directory = tmp_path / "tmp"
    temporary_directory.mkdir()
    path = write_rows(tmp_path / "a.jsonl", make_pairs("p", 2000))
    command = [
        sys.executable,
        "-c",
        "from dolci_assets.cli.main import main; main()",
        "audit",
        path,
    ]
    with subprocess.Popen(
        command, env=os.environ | {"TMPDIR": str(temporary_directory)}
    ) as process:
        while process.poll() is None and not list(temporary_directory.glob("dolci-audit-*/*")):
            time.sleep(0.01)
        process.terminate()
    assert (process.returncode, list(temporary_directory.iterdir())) == (143, [])
