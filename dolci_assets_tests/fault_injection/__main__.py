"""The long fault-injection run: `python -m dolci_assets_tests.fault_injection`."""

import argparse
import random
import sys
import tempfile
import traceback
from collections import Counter
from itertools import count
from pathlib import Path

from dolci_assets_tests.fault_injection.harness import FAULTS, Harness
from dolci_assets_tests.fault_injection.scenario import Scenario
from dolci_assets_tests.support.fake_model_server import FakeModelServer


def count_outcomes(harness, fault, trial_count, seed):
    """Run `trial_count` trials. A fault that does not stop its build is resampled."""
    outcome_counts, trial_numbers = Counter(), count()
    while outcome_counts.total() < trial_count:
        trial_number = next(trial_numbers)
        point = harness.sample_point(fault, random.Random(f"{seed} {fault} {trial_number}"))
        try:
            if outcome := harness.run_trial(fault, point):
                trigger = "by write" if point.area else "by time"
                build_kind = "first build" if point.is_first_build else "rebuild"
                outcome_counts[trigger, build_kind, *outcome] += 1
        except AssertionError:
            error = traceback.format_exc(-1)
            print(f"{fault} {trial_number} failed at {point}:\n{error}", flush=True)
            outcome_counts["FAILED",] += 1
    return outcome_counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for fault, trial_count in zip(FAULTS, (200, 20, 20), strict=True):
        parser.add_argument(
            f"--{fault}", dest=fault, type=int, default=trial_count, help="trials (%(default)s)"
        )
    parser.add_argument("--seed", type=int, default=0)
    options, failure_count = vars(parser.parse_args()), 0
    with tempfile.TemporaryDirectory() as directory:
        harness = Harness(Scenario(Path(directory).resolve(), FakeModelServer()))
        for fault in FAULTS:
            outcome_counts = count_outcomes(harness, fault, options[fault], options["seed"])
            failure_count += outcome_counts["FAILED",]
            for outcome, trial_count in sorted(outcome_counts.items()):
                print(fault, *outcome, trial_count, sep=" | ", flush=True)
    sys.exit(f"{failure_count} trials failed." if failure_count else 0)


main()
