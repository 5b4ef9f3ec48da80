import sqlite3
from contextlib import closing

import dagster as dg
import pytest
import sqlalchemy

from dolci_assets.config.project import Project
from dolci_assets.defs.connection_pool import pool_sqlite_connections
from dolci_assets.defs.instance import create_dagster_home, open_instance
from dolci_assets_tests.support.project_builder import ProjectBuilder, make_pairs


@pytest.mark.parametrize("directory_name", ["plain", "runs [2027]", "a*b", "what?"])
def test_instance_reads_dagster_yaml_when_path_has_glob_characters(
    tmp_path, monkeypatch, directory_name
):
    project = Project.open(
        ProjectBuilder(tmp_path / directory_name).add_source("data", make_pairs("p", 1)).save()
    )
    with open_instance(project) as instance:
        assert not instance.telemetry_enabled
    monkeypatch.setenv("DAGSTER_HOME", str(create_dagster_home(project)))
    with dg.DagsterInstance.get() as ui_instance:
        assert not ui_instance.telemetry_enabled
    assert (project.output_directory / "dagster/history/runs.db").exists()


def test_connection_pool_reuses_connections_only_under_its_directory(tmp_path):
    def get_driver_connection(path):
        engine = sqlalchemy.create_engine(f"sqlite:///{path}", poolclass=sqlalchemy.NullPool)
        with closing(engine.raw_connection()) as connection:
            return connection.driver_connection

    (tmp_path / "pooled").mkdir()
    with pool_sqlite_connections(tmp_path / "pooled"):
        pooled_connection = get_driver_connection(tmp_path / "pooled/a.db")
        assert get_driver_connection(tmp_path / "pooled/a.db") is pooled_connection
        assert get_driver_connection(tmp_path / "b.db") is not get_driver_connection(
            tmp_path / "b.db"
        )
    with pytest.raises(sqlite3.ProgrammingError, match="closed"):
        pooled_connection.execute("SELECT 1")
