import pytest

from dolci_assets.verify.code.runtime import limits


@pytest.fixture
def short_limit(monkeypatch):
    monkeypatch.setattr(limits, "TIME_LIMIT_SECONDS", 0.2)
    monkeypatch.setattr(limits, "WALL_TIMEOUT_FACTOR", 100)
