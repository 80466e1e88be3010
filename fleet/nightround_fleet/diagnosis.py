"""Whether a rise belongs to a site, which calls for a technician, or to a bundle, which calls for retraining.

Sites are counted rather than devices: twenty devices that share one hospital's fault are one witness.
A device that suspects an input of its own is no witness for retraining.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from nightround.vocabulary import Level
from nightround_fleet.devices import FleetDevice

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
    devices: Sequence[FleetDevice]

    @cached_property
    def risen(self) -> list[FleetDevice]:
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
    devices: Sequence[FleetDevice]

    @cached_property
    def sites(self) -> list[Site]:
        return by_site(device for device in self.devices if _is_witness(device))

    @cached_property
    def unexplained(self) -> list[FleetDevice]:
        return [device for site in self.sites for device in site.risen]

    @cached_property
    def by_suspect(self) -> list[list[Site]]:
        """The devices whose rise their own suspect explains, grouped by that suspect."""
        groups = defaultdict(list)
        for device in self.devices:
            if device.has_risen and device.suspect:
                groups[device.suspect].append(device)
        return list(map(by_site, groups.values()))

    @cached_property
    def risen_sites(self) -> list[Site]:
        return [site for site in self.sites if site.has_risen]

    @cached_property
    def newly_risen_sites(self) -> list[Site]:
        """Visited after every quiet site, as in a bundle's rise before the visits have gone round."""
        last_quiet = max((site.last_visit for site in self.sites if not site.has_risen), default="")
        return [site for site in self.risen_sites if site.last_visit > last_quiet]

    @cached_property
    def scope(self) -> Scope:
        """Of the rise that no suspect explains."""
        if not self.unexplained:
            return Scope.NONE
        risen, share = len(self.risen_sites), len(self.risen_sites) / len(self.sites)
        if risen > 1 and share >= SHARE_OF_SITES_FOR_BUNDLE:
            return Scope.BUNDLE
        is_alone = risen == len(self.sites) == 1
        is_common = risen > 1 and share > SHARE_OF_SITES_FOR_DOUBT
        return Scope.UNCLEAR if is_alone or is_common or len(self.newly_risen_sites) > 1 else Scope.SITE

    @cached_property
    def site_count(self) -> int:
        return len({device.site for device in self.devices})

    def is_widespread(self, sites: Sequence[Site]) -> bool:
        return len(sites) > 1 and len(sites) > SHARE_OF_SITES_FOR_DOUBT * self.site_count

    def scope_of(self, device: FleetDevice) -> Scope:
        return Scope.SITE if device.suspect else self.scope


def by_site(devices: Iterable[FleetDevice]) -> list[Site]:
    sites = defaultdict(list)
    for device in devices:
        sites[device.site].append(device)
    return [Site(name, members) for name, members in sites.items()]


def diagnose(devices: Iterable[FleetDevice]) -> dict[str, Diagnosis]:
    """By bundle tag, the most serious first."""
    by_tag = defaultdict(list)
    for device in devices:
        if device.entry:
            by_tag[device.entry.reading.bundle_tag].append(device)
    diagnoses = [Diagnosis(tag, members) for tag, members in by_tag.items()]
    diagnoses.sort(key=lambda each: (list(Scope).index(each.scope), -len(each.unexplained), each.tag))
    return {diagnosis.tag: diagnosis for diagnosis in diagnoses}


def _is_witness(device: FleetDevice) -> bool:
    """One that cannot see, has seen nobody lately, or is overdue is no evidence that all is well."""
    if device.has_risen:
        return not device.suspect
    if not device.entry or device.rise is None or device.days_overdue:
        return False
    is_idle = any(each.is_idle for each in device.intervals if each.entry is device.entry)
    return device.entry.reading.level is not Level.UNKNOWN and not is_idle
