import re
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest

from dolci_assets import api
from dolci_assets.defs.keys import PARTITIONS_NAME
from dolci_assets.errors import Blocked
from dolci_assets_tests.support.project_builder import make_pairs

PAGE = (Path(__file__).parents[1] / "docs/python.md").read_text("utf-8")


@pytest.fixture
def run_example(project, monkeypatch):
    """Return a function that runs an example of docs/python.md next to a project."""
    monkeypatch.chdir(project.add_source("feedback", make_pairs("", 8)).save().parent)

    def run_code_block(index):
        Path("example.py").write_text(re.findall("```python\n(.*?)```", PAGE, re.DOTALL)[index])
        return runpy.run_path("example.py")

    return run_code_block


def test_api_and_cli_import_no_heavy_library():
    code = "import sys, dolci_assets.api, dolci_assets.cli.main; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"dagster", "duckdb", "pyarrow", "numba", "pydantic"} & set(module_names)


def test_api_build_publishes_or_raises_and_writes_a_report(run_example, project, capsys):
    run_example(0)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    assert capsys.readouterr().out == "8 released\n"
    project.add_release(size=9).save()
    assert api.plan(project.root, "main")["releases"]["main"][0]["fillable"] == 8
    with pytest.raises(Blocked, match="quotas"):
        api.build(project.root)
    assert "Blocked by quotas" in (project.root / "out/reports/main.html").read_text("utf-8")


def test_mount_merges_with_user_definitions(run_example, project):
    user_definitions = dg.Definitions(
        jobs=[dg.define_asset_job(name, ["checkpoint"]) for name in ("scan", "release")],
        resources={"build": object()},
        executor=dg.multiprocess_executor,
    )
    defs, instance = (
        dg.Definitions.merge(run_example(1)["defs"], user_definitions),
        dg.DagsterInstance.ephemeral(),
    )
    dg.Definitions.validate_loadable(defs)
    assert defs.resolve_job_def("dolci_scan").execute_in_process(instance=instance).success
    (partition,) = instance.get_dynamic_partitions(PARTITIONS_NAME)
    job = defs.resolve_job_def("dolci_release")
    assert dg.AssetKey("checkpoint") not in job.asset_layer.executable_asset_keys
    assert job.execute_in_process(instance=instance, partition_key=partition).success
    assert len(project.read_rows()) == 8
