"""Whether a rise belongs to a site, which calls for a technician, or to a bundle, which calls for retraining.

Sites are counted rather than devices: twenty devices that share one hospital's fault are one witness.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from nightround_fleet.devices import Device

SHARE_OF_SITES_FOR_BUNDLE = 3 / 4
SHARE_OF_SITES_FOR_DOUBT = 1 / 3


class Scope(StrEnum):
    BUNDLE = "bundle"
    UNCLEAR = "unclear"
    SITE = "site"
    NONE = "none"


@dataclass(frozen=True)
class Site:
    """One site's devices on one bundle, as far as they can tell anything."""

    name: str
    devices: Sequence[Device]

    @cached_property
    def risen(self) -> list[Device]:
        return [device for device in self.devices if device.has_risen]

    @property
    def has_risen(self) -> bool:
        return 2 * len(self.risen) >= len(self.devices)

    @property
    def last_visit(self) -> str:
        return max(device.entries[-1].visited for device in self.devices)


@dataclass(frozen=True)
class Diagnosis:
    tag: str
    devices: Sequence[Device]

    @cached_property
    def sites(self) -> list[Site]:
        """A device that has no estimate, or is overdue for a visit, is no evidence that all is well."""
        witnesses = defaultdict(list)
        for device in self.devices:
            if device.has_risen or (device.rise is not None and not device.days_overdue):
                witnesses[device.site].append(device)
        return [Site(name, devices) for name, devices in witnesses.items()]

    @cached_property
    def risen(self) -> list[Device]:
        return [device for device in self.devices if device.has_risen]

    @cached_property
    def risen_sites(self) -> list[Site]:
        return [site for site in self.sites if site.has_risen]

    @cached_property
    def newly_risen_sites(self) -> list[Site]:
        """Visited after every quiet site, as in a bundle's rise before the visits have gone round."""
        last_quiet = max((site.last_visit for site in self.sites if not site.has_risen), default="")
        return [site for site in self.risen_sites if site.last_visit > last_quiet]

    @cached_property
    def shares_a_suspect(self) -> bool:
        return common_suspect(self.risen) is not None

    @cached_property
    def scope(self) -> Scope:
        if not self.risen:
            return Scope.NONE
        risen, share = len(self.risen_sites), len(self.risen_sites) / len(self.sites)
        if risen > 1 and share >= SHARE_OF_SITES_FOR_BUNDLE:
            return Scope.BUNDLE
        is_alone = risen == len(self.sites) == 1
        is_common = risen > 1 and share > SHARE_OF_SITES_FOR_DOUBT
        return Scope.UNCLEAR if is_alone or is_common or len(self.newly_risen_sites) > 1 else Scope.SITE


def common_suspect(devices: Sequence[Device]) -> Device | None:
    """One of the devices, if most suspect the same input as it does."""
    naming = defaultdict(list)
    for device in devices:
        if device.decoded and device.decoded.reading.direction:
            naming[device.decoded.reading.suspect, device.decoded.reading.direction].append(device)
    return next((group[0] for group in naming.values() if 2 * len(group) > len(devices)), None)


def diagnose(devices: Iterable[Device]) -> dict[str, Diagnosis]:
    """By bundle tag, the most serious first."""
    by_tag = defaultdict(list)
    for device in devices:
        if device.entry:
            by_tag[device.entry.bundle_tag].append(device)
    diagnoses = [Diagnosis(tag, members) for tag, members in by_tag.items()]
    diagnoses.sort(key=lambda each: (list(Scope).index(each.scope), -len(each.risen), each.tag))
    return {diagnosis.tag: diagnosis for diagnosis in diagnoses}
