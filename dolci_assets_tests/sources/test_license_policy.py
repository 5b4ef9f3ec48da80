"""A translation inherits the licences and decisions of its originals."""

import pytest

from dolci_assets.sources.license_policy import LicensePolicy
from dolci_assets_tests.support.project_builder import make_pairs


@pytest.mark.parametrize(
    ("root_settings", "expected"),
    [
        ({}, None),
        ({"license": "cc-by-nc-4.0"}, "cc-by-nc-4.0"),
        ({"decision": "exclude"}, "a translation of 'first'"),
    ],
)
def test_policy_applies_root_source_to_translation_of_translation(project, root_settings, expected):
    project.add_source("first", make_pairs("a", 1), **root_settings)
    project.add_source("second", make_pairs("b", 1), translation_of="first")
    project.add_source("third", make_pairs("c", 1), translation_of="second")
    with project.add_release({"all": {"sources": ["third"]}}).open() as build:
        policy = LicensePolicy(build.project.config, build.pipeline.pins)
        violation = policy.find_violation(
            "third", "pairs", policy.get_license("third"), {"rejudge"}
        )
    assert expected in violation.detail if expected else violation is None
