"""Cache keys include the stage version, so an output must never change under the same version."""

import json
import os
from pathlib import Path

from dolci_assets.config.project import Project
from dolci_assets.file_utils import hash_json, write_json
from dolci_assets.gates.gate_stage import GateStage
from dolci_assets.pipeline.build import Build
from dolci_assets.storage.tables import read_table
from dolci_assets_tests.support.project_builder import create_starter_project

RECORDED_OUTPUTS_PATH = Path(__file__).with_name("stage_outputs.json")


def get_version(stage):
    return stage.gate.version if isinstance(stage, GateStage) else stage.version


def hash_output(output):
    tables = output.tables.items()
    rows = {
        name: sorted(repr(row) for file in files for row in read_table(file).to_pylist())
        for name, files in tables
    }
    return hash_json(rows)[:16]


def test_stage_version_changes_when_output_changes(tmp_path):
    with Build.open(Project.open(create_starter_project(tmp_path))) as build:
        stages = build.pipeline.stages.values()
        contents = {
            stage.name: hash_output(build.runner.materialize_stage(stage)) for stage in stages
        }
    current = {
        stage.name: f"version {get_version(stage)}: {contents[stage.name]}" for stage in stages
    }
    if os.environ.get("DOLCI_RECORD_OUTPUTS"):
        write_json(RECORDED_OUTPUTS_PATH, current)
    recorded = json.loads(RECORDED_OUTPUTS_PATH.read_bytes())
    changed = [stage.name for stage in stages if recorded.get(stage.name) != current[stage.name]]
    assert not changed, (
        f"Unless you edited the sample, raise the version of '{changed[0]}'. "
        "Then run this test once with DOLCI_RECORD_OUTPUTS=1."
    )
