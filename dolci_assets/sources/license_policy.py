"""Whether a release may use a source's rows: its decision, its required actions, its licences."""

from collections.abc import Collection
from functools import cache

from dolci_assets.config.catalogue import load_catalogue_entries
from dolci_assets.config.licenses import combine_licenses, find_license_violation
from dolci_assets.config.release import SourceUsage
from dolci_assets.config.settings import ProjectConfig
from dolci_assets.config.source import DataLocation, SourceConfig
from dolci_assets.errors import Defect
from dolci_assets.sources.hub_files import infer_split
from dolci_assets.sources.pinning import PinResolver

_EXCLUDING_DECISIONS = ("exclude", "protected_eval")
# The required actions that every build performs, and those that a format's reader performs.
_BUILD_ACTIONS = {
    "deduplicate",
    "decontaminate",
    "filter_pairs",
    "strip_metadata",
    "split_by_group",
}
_ACTION_BY_FORMAT = {
    "ratings": "validate_labels",
    "tree": "reconstruct_trees",
    "votes": "transform_votes",
}


def list_open_actions(source: SourceConfig, step_actions: Collection[str] = ()) -> list[str]:
    """Return the required actions that no stage performs and that are not `cleared`."""
    completed_actions = {
        *_BUILD_ACTIONS,
        _ACTION_BY_FORMAT.get(source.format),
        *source.cleared,
        *step_actions,
    }
    if source.license_by:
        completed_actions.add("map_subset_licenses")
    return [action for action in source.required_actions if action not in completed_actions]


class LicensePolicy:
    def __init__(self, config: ProjectConfig, pins: PinResolver) -> None:
        self._config = config
        self.pins = pins
        self.allowed_licenses = config.allowed_licenses
        self.find_equivalent_source = cache(self._find_equivalent_source)

    def get_license(self, source_id: str, row_license: str | None = None) -> str:
        """Combine the licences of the source, its card, its originals and the row."""
        source, card_license = (
            self._config.sources[source_id],
            self.pins.get_saved_pin(source_id).license,
        )
        # Where the project declares a licence, a gate checks for a stricter one on the card.
        if (
            source.license
            and card_license
            and find_license_violation(card_license, self._config.allowed_licenses)
        ):
            card_license = None
        original_licenses = (
            self._config.sources[original_id].license
            for original_id in self._list_originals(source_id)
        )
        return combine_licenses(source.license, card_license, *original_licenses, row_license)

    def find_violation(
        self, source_id: str, usage: SourceUsage, license: str, step_actions: set[str]
    ) -> Defect | None:
        """Return the reason why a row under `license` may not be used, or None.

        `step_actions` are the required actions that the component's steps perform.
        """
        source = self._config.sources[source_id]
        if source.decision in _EXCLUDING_DECISIONS:
            return Defect("excluded", f"the source's decision is {source.decision}")
        if source.decision == "prompt_seed_only" and usage != "prompts":
            return Defect("prompt_seed_only", "the source may supply prompts, not answers")
        if equivalent_source := self.find_equivalent_source(source_id, usage):
            return Defect("same_upstream", f"it is also {equivalent_source}")
        if source.translated and "rejudge" not in step_actions:
            return Defect("translated", "a translated preference is untrusted without `rejudge`")
        if actions := list_open_actions(source, step_actions):
            return Defect(
                "required_actions", f"say under `cleared` how you met {', '.join(actions)}"
            )
        if source.decision == "conditional" and not (source.required_actions or source.cleared):
            return Defect(
                "conditional", "say under `cleared` how each of the source's conditions was met"
            )
        return find_license_violation(license, self._config.allowed_licenses)

    def _list_originals(self, source_id: str) -> list[str]:
        return self._config.get_translation_chain(source_id)[1:]

    def _find_equivalent_source(self, source_id: str, usage: SourceUsage) -> str | None:
        """Describe a source that has the same data, and whose decision forbids `usage`."""
        sources, files = self._config.sources, self.pins.get_saved_pin(source_id).files
        source = sources[source_id]
        forbidden_decisions = (
            _EXCLUDING_DECISIONS
            if usage == "prompts"
            else (*_EXCLUDING_DECISIONS, "prompt_seed_only")
        )
        for name, other_source in sorted(sources.items()):
            if name == source_id or other_source.decision not in forbidden_decisions:
                continue
            if (
                name in self._list_originals(source_id)
                and other_source.decision in _EXCLUDING_DECISIONS
            ):
                return f"a translation of '{name}', whose decision is {other_source.decision}"
            if self._shares_files(name, source, files):
                return f"'{name}', whose decision is {other_source.decision}"
        for name, entry in load_catalogue_entries().items() if source.hub else ():
            if entry["decision"] in forbidden_decisions:
                location = DataLocation.model_validate(
                    {key: entry.get(key) for key in DataLocation.model_fields}
                )
                if _decision_applies(location, source, files):
                    return f"the catalogue's '{name}', whose decision is {entry['decision']}"
        return None

    def _shares_files(self, name: str, source: SourceConfig, files: dict[str, str]) -> bool:
        other_source = self._config.sources[name]
        if name in self._config.source_ids:
            other_files = self.pins.get_saved_pin(name).files
            has_common_files = _is_same_repo(other_source, source) and not files.keys().isdisjoint(
                other_files
            )
        else:
            other_files = self.pins.hash_local_files(other_source)
            has_common_files = _decision_applies(other_source, source, files)
        return has_common_files or not set(files.values()).isdisjoint(other_files.values())


def _is_same_repo(left: DataLocation, right: DataLocation) -> bool:
    return bool(left.hub) and str(left.hub).lower() == str(right.hub).lower()


def _decision_applies(
    restricted: DataLocation, source: SourceConfig, files: dict[str, str]
) -> bool:
    """Whether the decision on `restricted` applies to `source`.

    A decision on held-out splits does not apply to training files, nor an exclusion of some
    configs to the others.
    """
    if not _is_same_repo(restricted, source):
        return False
    is_excluded = isinstance(restricted, SourceConfig) and restricted.decision == "exclude"
    has_disjoint_configs = (
        restricted.config and source.config and set(restricted.config).isdisjoint(source.config)
    )
    is_held_out = restricted.split and "train" not in restricted.split
    is_training_data = is_held_out and all(infer_split(name) == "train" for name in files)
    return not is_training_data and not (is_excluded and has_disjoint_configs)
