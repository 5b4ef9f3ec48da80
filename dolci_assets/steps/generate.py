"""The base class of the steps that share the `generate` key."""

from typing import ClassVar

from dolci_assets.config.field_types import ReleaseKind
from dolci_assets.config.release import ComponentConfig
from dolci_assets.config.steps import GenerateConfig
from dolci_assets.steps.step import Step


class GenerateStep(Step):
    name = "generate"
    config_key = "generate"
    config: GenerateConfig
    enabling_key: ClassVar[str]
    """The key under `generate` that selects this step."""

    @classmethod
    def is_enabled(
        cls, component: ComponentConfig, release_kind: ReleaseKind, *, has_rollouts: bool
    ) -> bool:
        return bool(component.generate and getattr(component.generate, cls.enabling_key))
