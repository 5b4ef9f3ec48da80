from functools import partial

import pytest

from dolci_assets_tests.fault_injection.harness import Harness
from dolci_assets_tests.fault_injection.injectors import mount_private_tmpfs
from dolci_assets_tests.fault_injection.scenario import Scenario
from dolci_assets_tests.support.cli_process import CliProcess
from dolci_assets_tests.support.fake_model_server import FakeModelServer


@pytest.fixture(scope="package")
def scenario(tmp_path_factory):
    server = FakeModelServer()
    yield Scenario(tmp_path_factory.mktemp("fault_injection"), server)
    server.stop()


@pytest.fixture(scope="package")
def harness(scenario):
    return Harness(scenario)


@pytest.fixture(scope="package")
def namespaces(tmp_path_factory):
    mount = partial(mount_private_tmpfs, tmp_path_factory.mktemp("mount_point"))
    process = CliProcess(["--version"], tmp_path_factory.mktemp("namespace_check"), [mount])
    exit_status, output = process.wait_for_exit()
    if exit_status:
        pytest.skip(f"cannot create user and mount namespaces: {output.splitlines()[-1:]}")
