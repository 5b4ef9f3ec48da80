import pytest

from dolci_assets.verify.code import isolation, sandbox_fault


@pytest.fixture
def sandbox():
    if error := sandbox_fault():
        pytest.skip(error)


@pytest.fixture(params=isolation.BACKENDS)
def backend(request, monkeypatch):
    """Select each isolation backend in turn."""
    if error := isolation.probe_backend(request.param):
        pytest.skip(error)
    monkeypatch.setattr(
        isolation, "detect_isolation", lambda: isolation.Isolation(request.param, None)
    )
    return request.param
