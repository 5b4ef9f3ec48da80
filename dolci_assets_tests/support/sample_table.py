"""Rows with values that file formats tend to corrupt."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq

ROWS = [
    {"id": "007", "prompt": 'Say "né", twice; please', "answer": "NA"},
    {"id": "9007199254740993", "prompt": "Two\nlines\u2028and\x85more 😀", "answer": "1.10"},
    {"id": "x", "prompt": "=SUM(A1)", "answer": "None"},
]
JSON_LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def serialize_csv(delimiter=",", header=("id", "prompt", "answer"), **options):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n", **options)
    writer.writerows([header, *(row.values() for row in ROWS)])
    return text.getvalue()


def serialize_parquet(rows):
    sink = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), sink)
    return sink.getvalue()
