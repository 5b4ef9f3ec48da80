"""The project's licence policy, as it applies to the component groups of one release."""

from collections.abc import Sequence

from dolci_assets.config.licenses import combine_licenses
from dolci_assets.mix.component_groups import ComponentGroup
from dolci_assets.sources.license_policy import LicensePolicy
from dolci_assets.storage.reasons import Reason


class ReleaseLicenses:
    def __init__(self, groups: Sequence[ComponentGroup], policy: LicensePolicy) -> None:
        self._groups = groups
        self._policy = policy

    def get_license(
        self, group: ComponentGroup, source_id: str, row_licenses: str | None = None
    ) -> str:
        """Return the licence chain of a row: its source's, its own, and its generators'."""
        source_license = self._policy.get_license(source_id, row_licenses)
        return combine_licenses(source_license, *group.model_licenses)

    def find_violation(self, group: ComponentGroup, source_id: str, license: str) -> Reason | None:
        """Return why `group` may not use a row of the source under `license`, if it may not."""
        actions = group.list_completed_actions(source_id)
        defect = self._policy.find_violation(source_id, group.usage, license, actions)
        return Reason("policy", *defect) if defect else None

    def is_allowed(self, component: str, source_id: str, license: str) -> bool:
        """Return whether `license` is a complete and permitted chain for a released row."""
        (group,) = (group for group in self._groups if component in group.components)
        is_complete = self.get_license(group, source_id, license) == license
        return is_complete and not self.find_violation(group, source_id, license)

    def get_source_license(self, source_id: str) -> str:
        return self._policy.get_license(source_id)

    def find_equivalent_source(self, source_id: str) -> str | None:
        """Describe a forbidden source that has the same content as this one, if there is any."""
        usages = {name: group.usage for group in self._groups for name in group.source_ids}
        return self._policy.find_equivalent_source(source_id, usages[source_id])

    def get_fingerprint(self) -> object:
        decisions = [
            [group.name, source_id, license, self.find_violation(group, source_id, license)]
            for group in self._groups
            for source_id in group.source_ids
            # The second chain tells an unset licence, which a row's own replaces, from `unknown`.
            for license in (self.get_license(group, source_id, row) for row in (None, "row"))
        ]
        return [decisions, self._policy.allowed_licenses]
