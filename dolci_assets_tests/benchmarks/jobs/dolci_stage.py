"""Run one stage's kernels on a file of {id, text} and print the result: STAGE TEXTS [ARGUMENT]."""

import json
import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from dolci_assets.text.tokens import tokenize


def read_batches(path):
    options = pyarrow.json.ReadOptions(use_threads=False, block_size=4 << 20)
    for batch in pyarrow.json.open_json(path, options):
        yield batch["id"], batch["text"], tokenize(batch["text"]), np.arange(len(batch) + 1)


def find_contaminated_ids(path, items_path):
    from dolci_assets.text.overlap import find_overlaps
    from dolci_assets.text.overlap_index import build_index

    items = pyarrow.json.read_json(items_path).combine_chunks().to_batches()[0]
    set_indexes = np.asarray(pc.dictionary_encode(items["eval_key"]).indices, np.int64)
    index = build_index(items["question"], set_indexes)
    for ids, texts, tokens, offsets in read_batches(path):
        matches = find_overlaps(index, texts, tokens, offsets, np.ones(len(texts), bool))
        yield from ids.filter(matches.coverage > 0.5).to_pylist()


def find_repetitive_ids(path, limits_json):
    from dolci_assets.text.repetition import measure_repetition

    for ids, _, tokens, offsets in read_batches(path):
        metrics = measure_repetition(tokens, offsets[:-1])._asdict()
        masks = [metrics[name] > limit for name, limit in json.loads(limits_json).items()]
        yield from ids.filter(pa.array(np.any(masks, axis=0))).to_pylist()


def compute_bands(path):
    from dolci_assets.text.minhash import compute_fingerprints

    for ids, _, tokens, offsets in read_batches(path):
        bands = compute_fingerprints(tokens, offsets[:-1], offsets).bands
        mask = np.asarray(pc.starts_with(ids, "near"))
        yield from zip(ids.filter(mask).to_pylist(), bands[mask].tolist(), strict=True)


if __name__ == "__main__":
    run_stage = {
        "decontamination": find_contaminated_ids,
        "repetition": find_repetitive_ids,
        "minhash": compute_bands,
    }[sys.argv[1]]
    print(json.dumps(list(run_stage(*sys.argv[2:]))))
