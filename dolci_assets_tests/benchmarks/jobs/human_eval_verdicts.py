"""Run the problems on stdin in human-eval: THREAD_COUNT TIMEOUT. Prints (passed, wall seconds)."""

import json
import multiprocessing
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from human_eval.execution import check_correctness


def main(thread_count, timeout_seconds):
    def check_problem(problem):
        start_time = time.perf_counter()
        passed = check_correctness(problem, "", float(timeout_seconds))["passed"]
        return passed, time.perf_counter() - start_time

    with ThreadPoolExecutor(int(thread_count)) as executor:
        json.dump(list(executor.map(check_problem, json.load(sys.stdin))), sys.stdout)


if __name__ == "__main__":
    # Before Python 3.14, `fork` was the default that human-eval was measured with.
    multiprocessing.set_start_method("fork")
    main(*sys.argv[1:])
