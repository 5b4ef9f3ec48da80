"""The jobs of dolci_stage.py in the peers, with their default settings."""

import json
import sys
from itertools import islice, pairwise
from pathlib import Path


def read_rows(path):
    with Path(path).open("rb") as file:
        yield from map(json.loads, file)


def find_contaminated_lines(path, items_path):
    """Yield line indexes. Each file must be the only one in its directory."""
    import decon

    reports = Path(items_path).parent.with_name("reports")
    directories = map(str, (Path(path).parent, Path(items_path).parent, reports))
    decon.detect(decon.Config(*directories, worker_threads=1))
    for report in reports.rglob("*.jsonl"):
        yield from (match["training_line"] for match in read_rows(report))


def find_repetitive_ids(path):
    from datatrove.data import Document
    from datatrove.pipeline.filters import GopherRepetitionFilter

    check_document = GopherRepetitionFilter().filter
    yield from (row["id"] for row in read_rows(path) if check_document(Document(**row)) is not True)


def compute_bands(path):
    """Use dolci's parameters: word bigrams, and 16 bands of 4 hashes."""
    from rensa import RMinHash

    rows = read_rows(path)
    while batch := list(islice(rows, 256)):
        shingles = [list(map(" ".join, pairwise(row["text"].lower().split()))) for row in batch]
        for row, digest in zip(
            batch, RMinHash.digests_from_token_sets(shingles, 64, 0), strict=True
        ):
            if row["id"].startswith("near"):
                yield row["id"], [digest[offset : offset + 4] for offset in range(0, 64, 4)]


if __name__ == "__main__":
    run_stage = {
        "decontamination": find_contaminated_lines,
        "repetition": find_repetitive_ids,
        "minhash": compute_bands,
    }[sys.argv[1]]
    print("\n" + json.dumps(list(run_stage(*sys.argv[2:]))))
