import json

import pytest

from dolci_assets.config.project import Project
from dolci_assets.errors import InputError
from dolci_assets.pipeline.graph import Pipeline
from dolci_assets_tests.support.project_builder import make_pair

PROJECT_YAML = """\
sources:
  feedback:
    path: raw/feedback.jsonl
    format: preference
    license: mit
    decision: recommended
    language: no
  gsm8k: {path: evals/gsm8k.jsonl, format: prompts, license: mit, decision: protected_eval}
decontamination: {semantic: auto}
models:
  big: {base_url: "http://localhost:8000/v1", model: Qwen/Qwen3-32B, concurrency: 64}
releases:
  pilot:
    kind: dpo
    size: 5000
    mix:
      anchors: {weight: 0.8, sources: [feedback]}
"""
NESTED_ALIASES = ", ".join(f"&a{n + 1} [*a{n}, *a{n}, *a{n}]" for n in range(30))


def load_config(tmp_path, content):
    (tmp_path / "dolci.yaml").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return Pipeline(Project.open(tmp_path)).project.config


@pytest.mark.parametrize(
    "content",
    [
        PROJECT_YAML.encode("utf-8-sig"),
        PROJECT_YAML.encode("utf-16"),
        PROJECT_YAML.replace("\n", "\r\n"),
        PROJECT_YAML.replace("dpo", "DPO")
        .replace("mit", "MIT")
        .replace("preference", "Preference"),
        PROJECT_YAML.replace("5000", "5,000"),
        PROJECT_YAML.replace("5000", "5_000"),
        PROJECT_YAML.replace("concurrency: 64", "concurrency: 6.4e1"),
        PROJECT_YAML.replace("[feedback]", "feedback"),
        PROJECT_YAML.replace("0.8", "80%"),
        PROJECT_YAML.replace(
            "language: no", "language: Norwegian\n    translated: no\n    domain:"
        ),
    ],
    ids=range(10),
)
def test_project_file_accepts_equivalent_notations(tmp_path, content):
    assert load_config(tmp_path, content) == load_config(tmp_path, PROJECT_YAML)
    assert load_config(tmp_path, content).sources["feedback"].language == "no"


def test_project_file_keeps_source_text_of_numbers_and_dates(tmp_path):
    extra_keys = "where: {id: [007, 1.10, NA, None, null]}\n    cleared: {access: 2024-03-01}"
    content = PROJECT_YAML.replace("language: no", extra_keys).replace("pilot:", "1.10:")
    content = content.replace(
        "concurrency: 64", "revision: 0123e45, sampling: {top_p: 0.90, seed: 01}"
    )
    config = load_config(tmp_path, content.replace("weight: 0.8", "languages: 'no, de'"))
    source, model = config.sources["feedback"], config.models["big"]
    assert source.where == {"id": ["007", "1.10", "NA", "None", ""]}
    assert (source.cleared, model.revision) == ({"access": "2024-03-01"}, "0123e45")
    assert json.dumps(model.get_identity()["sampling"]) == '{"top_p": 0.9, "seed": 1}'
    assert config.releases["1.10"].mix["anchors"].languages == {"no": 1, "de": 1}


def test_project_file_merges_yaml_anchors(tmp_path):
    content = PROJECT_YAML.replace("feedback:", "feedback: &defaults").replace(
        "{path:", "{<<: *defaults, path:"
    )
    assert load_config(tmp_path, content).sources["gsm8k"].language == "no"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "    license:",
            "    licence:",
            r"line 2 \(sources.feedback\): unknown key 'licence'. Did you mean 'license'",
        ),
        ("releases:", "release:", "Did you mean 'releases'"),
        ("    decision: recommended\n", "", "'decision' is missing"),
        ("size: 5000", "size: 0.5", "line 15 .*not a count"),
        ("size: 5000", "size: 1.0", "not a count"),
        ("size: 5000", "size: 100%", "not a count"),
        ("kind: dpo", "kind:\xa0dpo", "no-break space"),
        ("[feedback]", "[" * 100, "maximum depth"),
        ("[feedback]", "&loop [*loop]", "are cyclic"),
        ("[feedback]", f"[&a0 [feedback], {NESTED_ALIASES}]", "aliases expand to over 1 MB"),
        ("[feedback]", "x" * (1 << 20), "it is over 1 MB"),
        ("0.8", "-1", "greater than or equal to 0"),
        ("0.8", "0", "weight above 0"),
        ("language: no", "language: Dothraki2", "not a language"),
        ("[feedback]", "[fedback]", "Did you mean 'feedback'"),
        ("[feedback]", "[gsm8k]", "a protected evaluation"),
        ("format: preference", "format: chat", "supplies only sft or rl"),
        ("format: preference", "format: preferences", "Did you mean 'preference'"),
        ("  pilot:", "  ../pilot:", "is a directory name"),
        ("  gsm8k:", "  feedback:", "duplicate key"),
        ("  gsm8k:", "  Feedback:", "only in case"),
        ("    kind", "\tkind", "indent with spaces"),
        ("semantic: auto", "threshold: 0.9", "less than or equal to 0.5"),
        ("    kind: dpo", "    kind: dpo\n    waivers: {quota: Short.}", "Did you mean 'quotas'"),
        ("    kind: dpo", "    kind: dpo\n    waivers: {quotas: ''}", "at least 1 character"),
        ("path: raw/feedback.jsonl", "split: train", "set one of"),
        ("path: raw/feedback.jsonl", "catalogue: helpster2", "Did you mean 'helpsteer2'"),
        ("weight: 0.8", "generate: {chosen: big}", "'chosen' with 'rejected'"),
        ("weight: 0.8", "difficulty: big", "'difficulty' is for releases of kind rl, not dpo"),
        ("weight: 0.8", "generate: {answer: big}", "generate: answer is for releases of kind sft"),
        ("sources:\n", "format_version: 2\nsources:\n", "Upgrade dolci"),
    ],
    ids=lambda value: value[:30],
)
def test_project_file_error_names_the_cause(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load_config(tmp_path, PROJECT_YAML.replace(old, new, 1))


REQUIRES_LICENSE_MAP = {"required_actions": ["map_subset_licenses"]}
SOURCE_POLICY_CASES = [
    ({"license": None}, "dpo", "unknown_license"),
    ({"license": "cc-by-nc-4.0"}, "dpo", "license_not_allowed"),
    ({"license": "CC BY 4.0"}, "dpo", None),
    ({"decision": "exclude"}, "rl", "excluded"),
    ({"decision": "conditional"}, "dpo", "conditional"),
    ({"decision": "conditional", "cleared": {"access": "Granted in March."}}, "dpo", None),
    ({"decision": "prompt_seed_only"}, "dpo", "prompt_seed_only"),
    ({"decision": "prompt_seed_only"}, "rl", None),
    ({"translated": True}, "dpo", "translated"),
    ({"translated": True}, "sft", None),
    (REQUIRES_LICENSE_MAP, "dpo", "required_actions"),
    (
        REQUIRES_LICENSE_MAP | {"license_by": {"column": "subset", "licenses": {"a": "mit"}}},
        "dpo",
        None,
    ),
]


def test_source_policy_drops_only_disallowed_rows(project):
    reason_codes_by_kind = {"dpo": {}, "rl": {}, "sft": {}}
    for index, (source_keys, kind, reason_code) in enumerate(SOURCE_POLICY_CASES):
        name = f"case{index}"
        project.add_source(name, [make_pair(name, subset="a")], **source_keys)
        reason_codes_by_kind[kind][name] = reason_code
    for kind, reason_codes in reason_codes_by_kind.items():
        project.add_release({"all": {"sources": list(reason_codes)}}, kind, name=kind)
    project.build()
    for kind, reason_codes in reason_codes_by_kind.items():
        expected = {name: f"policy/{code}" for name, code in reason_codes.items() if code}
        assert project.get_drop_reasons(kind) == expected
        assert project.get_released_rows(kind).keys() == reason_codes.keys() - expected.keys()


def test_allowed_licenses_permits_another_license(project):
    project.settings["allowed_licenses"] = ["CC-BY-NC-4.0"]
    assert (
        len(project.add_source("data", [make_pair(1)], license="cc-by-nc-4.0").build().read_rows())
        == 1
    )
