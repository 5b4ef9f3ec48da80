from typing import get_type_hints

import pytest

from dolci_assets.gates import GATES
from dolci_assets.gates.dependencies import GateDependencies
from dolci_assets.storage.context import TaskContext

FIELD_TYPES = get_type_hints(GateDependencies)


@pytest.mark.parametrize("gate", GATES, ids=lambda gate: gate.name)
def test_gate_annotations_match_dependency_fields(gate):
    """The arguments are passed by name at run time, so mypy cannot check them."""
    annotations = get_type_hints(gate.find_violations)
    del annotations["return"]
    expected = {name: FIELD_TYPES[name] for name in gate.dependency_names}
    assert annotations == {"task": TaskContext, **expected}


def test_every_dependency_field_is_used_by_some_gate():
    assert {name for gate in GATES for name in gate.dependency_names} == FIELD_TYPES.keys()
