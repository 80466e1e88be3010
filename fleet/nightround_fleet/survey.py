"""The fleet on one day: all that the page and the exports are made from."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

from nightround.report.code.describe import NO_NAMES, Names
from nightround_fleet.devices import Concern, Device
from nightround_fleet.diagnosis import Diagnosis, diagnose
from nightround_fleet.flags import Register, flags_of
from nightround_fleet.ledger import Ledger
from nightround_fleet.records import Entry, Remark


@dataclass(frozen=True)
class Survey:
    day: date
    visit_every: int
    devices: Sequence[Device]
    """Those in service, ranked by need of attention."""
    retired: int
    remarks: Sequence[tuple[Remark, Entry]]
    """Newest first."""
    names: Mapping[str, Names]
    """By bundle tag."""

    @cached_property
    def diagnoses(self) -> dict[str, Diagnosis]:
        return diagnose(self.devices)

    @cached_property
    def counts(self) -> dict[Concern, int]:
        """A device counts under each concern that it has."""
        counts = Counter(concern for device in self.devices for concern in device.concerns)
        return {concern: counts[concern] for concern in Concern}

    def names_for(self, device: Device) -> Names:
        return self.names.get(device.entry.bundle_tag, NO_NAMES) if device.entry else NO_NAMES


def survey(ledger: Ledger, day: date, visit_every: int, names: Mapping[str, Names]) -> Survey:
    """Visits after `day` are left out, and so are voided entries."""
    entries, voided, remarks = ledger.entries(), ledger.voided(), ledger.remarks()
    last_day = (day + timedelta(days=day == date.today())).isoformat()  # it is tomorrow somewhere
    register = Register(each for each in ledger.registrations() if each.at[:10] <= last_day)
    standing = [entry for entry in entries if entry.id not in voided and entry.visited <= last_day]
    devices, retired = [], 0
    for number, site, history in _histories(standing, register):
        since = history[-1].visited if history else register.latest[number].at[:10]
        if since <= (register.retired_on(number) or ""):
            retired += 1
            continue
        due = date.fromisoformat(since) + timedelta(days=visit_every)
        flags = flags_of(history[-1], history[-2] if history[1:] else None, register) if history else []
        devices.append(Device(number, site, history, flags, due, max(0, (day - due).days)))
    devices.sort(key=lambda device: device.urgency)
    said = sorted(
        ((remark, entry) for entry in entries for remark in remarks.get(entry.id, ())), reverse=True
    )
    return Survey(day, visit_every, devices, retired, said, names)


def device_key(number: int, site: str) -> tuple[int, str]:
    """Devices that have no number can be told apart only by their site."""
    return number, "" if number else site.casefold()


def _histories(entries: Sequence[Entry], register: Register) -> Iterator[tuple[int, str, list[Entry]]]:
    """Each device's number, site and entries. Names that differ only in case are one site."""
    written = Counter([entry.site for entry in entries] + [each.site for each in register.latest.values()])
    commonest = {site.casefold(): site for site, _ in reversed(written.most_common())}
    histories: dict[tuple[int, str], list[Entry]] = defaultdict(list, {(n, ""): [] for n in register.latest})
    for entry in entries:
        histories[device_key(entry.device, entry.site)].append(entry)
    for (number, _), history in histories.items():
        site = history[-1].site if history else register.site_of(number)
        yield number, commonest[site.casefold()], history
