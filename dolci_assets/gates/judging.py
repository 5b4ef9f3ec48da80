"""The gate on judge calibration."""

from collections.abc import Collection, Mapping

import pyarrow as pa

from dolci_assets.config.labels import UNKNOWN_LANGUAGE
from dolci_assets.config.release import ReleaseConfig
from dolci_assets.gates.gate import build_violations, gate
from dolci_assets.models.judge import get_language_name
from dolci_assets.steps.calibration import ALL_LANGUAGES, JudgeCalibrationStage
from dolci_assets.storage.context import TaskContext

_NO_VOTES_VIOLATIONS = {ALL_LANGUAGES: "it has no votes to be measured against"}
ComponentLanguages = Collection[tuple[str, str]]
"""The distinct (component, language) pairs of a release's rows."""


@gate(
    "judge_calibration",
    version=1,
    rule="Each judge was measured against the calibration votes in every language of its rows, and "
    "is within the limits on agreement, order bias and length bias.",
    remedy="Name a protected set of human votes in every language of the judge's rows under "
    "`calibration`, use a better judge, or waive this gate. A judge is not called where it "
    "violates a limit, or if there are no votes at all.",
    applies_to=lambda config, release: bool(release.judges),
    format_threshold=lambda config: str(config.calibration or "votes to measure against"),
)
def check_judge_calibration(
    task: TaskContext, calibrations: dict[str, JudgeCalibrationStage], release: ReleaseConfig
) -> pa.Table:
    results = {name: task.get_output(stage).metadata for name, stage in calibrations.items()}
    pairs = task.sql.fetch_rows("SELECT DISTINCT component, language FROM inspected")
    quota_pairs = [
        (name, code) for name, component in release.mix.items() for code in component.languages
    ]
    measured = {name: result.measured_languages for name, result in results.items()}
    unmeasured = find_unmeasured_languages(release, pairs, measured)
    messages = []
    for judge in release.judges:
        violations = results[judge].violations if judge in results else _NO_VOTES_VIOLATIONS
        if ALL_LANGUAGES in violations:
            messages.append(f"'{judge}': {violations[ALL_LANGUAGES]}")
        by_language = {
            language: violations[language]
            for language in _get_judged_languages(release, judge, [*pairs, *quota_pairs])
            if language in violations
        } | dict.fromkeys(
            unmeasured.get(judge, ()),
            "not measured, because fewer than `calibration.min_votes` votes were decided",
        )
        messages += [
            f"'{judge}' in {format_language(language)}: {violation}"
            for language, violation in sorted(by_language.items())
        ]
    return build_violations(messages)


def find_unmeasured_languages(
    release: ReleaseConfig, pairs: ComponentLanguages, measured: Mapping[str, Collection[str]]
) -> dict[str, list[str]]:
    """Return, by judge, the languages of its components' rows that are not in `measured`."""
    return {
        judge: sorted(languages)
        for judge in release.judges
        if (languages := _get_judged_languages(release, judge, pairs) - {*measured.get(judge, ())})
    }


def format_language(code: str) -> str:
    return f"'{code}' ({'undetermined' if code == UNKNOWN_LANGUAGE else get_language_name(code)})"


def _get_judged_languages(
    release: ReleaseConfig, judge: str, pairs: ComponentLanguages
) -> set[str]:
    components = {name for name, component in release.mix.items() if judge in component.judges}
    return {language for name, language in pairs if name in components}
