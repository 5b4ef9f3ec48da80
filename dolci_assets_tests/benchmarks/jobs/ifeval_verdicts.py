"""Verify the IFEval rows on stdin with `dolci` or `peer` (lm-eval). Prints verdicts and times."""

import json
import random
import sys
import time
import types
from importlib.util import find_spec
from pathlib import Path

WARM_PASS_COUNT = 3


def load_dolci():
    from dolci_assets.verify.instructions import verify

    return lambda row: verify(row["response"], row["instruction_id_list"], row["kwargs"]).passed


def load_peer():
    import langdetect
    import nltk

    # The checker downloads NLTK's data on import, and its parent package imports torch.
    nltk.download = lambda name: False
    tasks = sys.modules["lm_eval.tasks"] = types.ModuleType("lm_eval.tasks")
    tasks.__path__ = [str(Path(find_spec("lm_eval").origin).with_name("tasks"))]
    from lm_eval.tasks.ifeval.utils import InputExample, test_instruction_following_strict

    random.seed(0)
    langdetect.DetectorFactory.seed = 0

    def check_row(row):
        example = InputExample(0, row["instruction_id_list"], "", row["kwargs"])
        return test_instruction_following_strict(example, row["response"]).follow_all_instructions

    return check_row


def main(verifier_name):
    rows = json.load(sys.stdin)
    start_time = time.process_time()
    check_row = {"dolci": load_dolci, "peer": load_peer}[verifier_name]()
    verdicts = [check_row(row) for row in rows]
    seconds = [time.process_time() - start_time]
    for _ in range(WARM_PASS_COUNT):
        start_time = time.process_time()
        for row in rows:
            check_row(row)
        seconds.append(time.process_time() - start_time)
    print(json.dumps({"verdicts": verdicts, "cold": seconds[0], "warm": min(seconds[1:])}))


if __name__ == "__main__":
    main(*sys.argv[1:])
