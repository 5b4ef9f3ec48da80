"""lm-eval results of models trained on a release, stored by the hashes of the release's data."""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any, TypedDict

from dolci_assets.config.parsing import validate_format_version
from dolci_assets.config.project import Project
from dolci_assets.errors import InputError
from dolci_assets.file_utils import hash_file, hash_json, write_json
from dolci_assets.release.integrity import Manifest, get_data_hashes

FORMAT_VERSION = 1


class Score(TypedDict):
    task: str
    metric: str
    filter: str
    value: float
    stderr: float | None
    shots: float | None
    items: float | None
    of_items: float | None
    """The size of the task, of which `items` were evaluated."""


class Evaluation(TypedDict):
    """The keys are stored in dolci.evaluations.json and in the manifest."""

    model: str
    revision: str | None
    lm_eval_version: str | None
    sha256: str
    scores: list[Score]


def parse_evaluation(path: Path, model: str | None = None) -> Evaluation:
    """Extract only scores and names. The file's config may contain API keys, hosts and paths."""
    try:
        run = json.loads(path.read_bytes())
        scores = [score for task in sorted(run["results"]) for score in _parse_scores(run, task)]
        config = run.get("config") or {}
        evaluation = Evaluation(
            model=model or _parse_model_name(run, config),
            revision=config.get("model_sha") or None,
            lm_eval_version=run.get("lm_eval_version"),
            sha256=hash_file(path),
            scores=scores,
        )
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        raise InputError(
            f"{path} is not a result file of lm-eval. Pass its results_*.json."
        ) from None
    if not scores:
        raise InputError(f"{path} has no scores. Pass the results of a finished run.")
    if not evaluation["model"]:
        raise InputError(f"{path} has no model name. Set one with --model.")
    return evaluation


def load_evaluations(project: Project, manifest: Manifest) -> list[Evaluation]:
    return _read_evaluations_file(project).get(_compute_data_digest(manifest), [])


def save_evaluations(project: Project, manifest: Manifest, evaluations: list[Evaluation]) -> None:
    """Replace the evaluations of the manifest's data. Of two from one file, the later is saved."""
    distinct = {evaluation["sha256"]: evaluation for evaluation in evaluations}.values()
    ordered = sorted(distinct, key=lambda evaluation: (evaluation["model"], evaluation["sha256"]))
    by_data = _read_evaluations_file(project) | {_compute_data_digest(manifest): ordered}
    write_json(project.evaluations_file, {"format_version": FORMAT_VERSION, "by_data": by_data})


def _read_evaluations_file(project: Project) -> dict[str, list[Evaluation]]:
    if not (path := project.evaluations_file).exists():
        return {}
    try:
        document = json.loads(path.read_bytes())
        validate_format_version(path, document["format_version"], FORMAT_VERSION)
        return {**document["by_data"]}
    except ValueError, KeyError, TypeError:
        raise InputError(f"{path} is damaged. Restore it, or delete it and attach again.") from None


def _compute_data_digest(manifest: Manifest) -> str:
    return hash_json(get_data_hashes(manifest))


def _parse_model_name(run: Mapping[str, Any], config: Mapping[str, Any]) -> str:
    arguments = config.get("model_args") or {}
    if isinstance(arguments, str):
        arguments = dict(item.strip().partition("=")[::2] for item in arguments.split(","))
    name = str(run.get("model_name") or arguments.get("pretrained") or arguments.get("model") or "")
    # An absolute path is reduced to its last two parts, the training run and the checkpoint.
    return "/".join(PurePath(name).parts[1:][-2:]) if name.startswith("/") else name


def _parse_scores(run: Mapping[str, Any], task: str) -> Iterator[Score]:
    metrics = run["results"][task]
    sample_counts = run.get("n-samples", {}).get(task, {})
    for key, value in sorted(metrics.items()):
        metric, separator, filter_name = key.partition(",")
        if separator and not metric.endswith("_stderr") and _to_finite_number(value) is not None:
            yield Score(
                task=task,
                metric=metric,
                filter=filter_name,
                value=value,
                stderr=_to_finite_number(metrics.get(f"{metric}_stderr,{filter_name}")),
                shots=_to_finite_number(run.get("n-shot", {}).get(task)),
                items=_to_finite_number(sample_counts.get("effective")),
                of_items=_to_finite_number(sample_counts.get("original")),
            )


def _to_finite_number(value: object) -> float | None:
    """lm-eval writes "N/A" or NaN for a missing value."""
    return value if isinstance(value, int | float) and math.isfinite(value) else None
