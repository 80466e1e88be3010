"""The fleet over a period: all that the page and the exports are made from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

from nightround.report.code import Reading
from nightround.report.code.describe import NO_NAMES, Names, metric_text
from nightround_fleet.devices import Concern, FleetDevice
from nightround_fleet.diagnosis import Diagnosis, diagnose
from nightround_fleet.findings import ALARM, DeviceFinding, findings_of
from nightround_fleet.intervals import DateRange, VisitInterval, intervals_of
from nightround_fleet.ledger import Ledger
from nightround_fleet.records import Entry, MissedVisit, Remark
from nightround_fleet.register import Register
from nightround_fleet.trends import BundleChange, BundleHistory, MetricScale, bundle_changes, bundle_histories


@dataclass(frozen=True)
class FleetReport:
    period: DateRange
    visit_every: int
    devices: Sequence[FleetDevice]
    """Those in service at the period's end, ranked by need of attention."""
    retired: Sequence[FleetDevice]
    """They are not ranked, but their sessions and episodes belong to the period."""
    remarks: Sequence[tuple[Remark, Entry]]
    """Newest first."""
    missed_visits: Sequence[MissedVisit]
    names: Mapping[str, Names]
    """By bundle tag."""

    @cached_property
    def everyone(self) -> list[FleetDevice]:
        return sorted([*self.devices, *self.retired], key=lambda device: (device.site, device.number))

    @cached_property
    def diagnoses(self) -> dict[str, Diagnosis]:
        return diagnose(self.devices)

    @cached_property
    def counts(self) -> dict[Concern, int]:
        """A device counts under each concern that it has."""
        counts = Counter(concern for device in self.devices for concern in device.concerns)
        return {concern: counts[concern] for concern in Concern}

    @cached_property
    def episodes(self) -> list[tuple[FleetDevice, DeviceFinding]]:
        return [(device, finding) for device, finding in self._findings if finding.episode]

    @cached_property
    def other_findings(self) -> list[tuple[FleetDevice, DeviceFinding]]:
        return [(device, finding) for device, finding in self._findings if not finding.episode]

    @cached_property
    def histories(self) -> list[BundleHistory]:
        return bundle_histories(self.everyone, self.period)

    @cached_property
    def changes(self) -> list[BundleChange]:
        return bundle_changes(self.everyone)

    @cached_property
    def scales(self) -> dict[str, MetricScale]:
        """By bundle tag: exact from the bundle, or as the codes round it."""
        readings = (interval.entry.reading for device in self.everyone for interval in device.intervals)
        first = {each.bundle_tag: each for each in readings if each.limit and not each.measure}
        first |= {
            tag: Reading(**names.first_metric) for tag, names in self.names.items() if names.first_metric
        }
        return {
            tag: MetricScale(each.reference_error or 0, each.limit or 0, each.absolute, metric_text(each))
            for tag, each in first.items()
        }

    def names_of(self, entry: Entry) -> Names:
        return self.names.get(entry.reading.bundle_tag, NO_NAMES)

    @cached_property
    def _findings(self) -> list[tuple[FleetDevice, DeviceFinding]]:
        """Those of the period, and older ones that are still outstanding. Oldest first."""
        found = [
            (device, finding)
            for device in self.everyone
            for finding in device.findings
            if finding in device.outstanding
            or (
                self.period.overlaps(finding.began, finding.ended)
                and (finding in device.standing or finding.kind == ALARM or finding.investigation)
            )
        ]
        return sorted(found, key=lambda pair: pair[1].began)


def fleet_report(
    ledger: Ledger, *, as_of: date, visit_every: int, first: date | None = None, last: date | None = None
) -> FleetReport:
    """Visits after `as_of` are left out, and so are voided entries."""
    entries, voided, remarks = ledger.entries(), ledger.voided(), ledger.remarks()
    known_until = as_of + timedelta(days=as_of == date.today())  # it is tomorrow somewhere
    standing = [entry for entry in entries if entry.id not in voided and entry.day <= known_until]
    last = min(last or max([as_of, *(entry.day for entry in standing)]), known_until)
    register = ledger.register((last + timedelta(days=last == date.today())).isoformat())
    histories = [(own[0].entry.device, own) for own in intervals_of(standing, register)]
    histories += [(number, []) for number in register.latest.keys() - {entry.device for entry in standing}]
    period = DateRange(first or min([last, *(own[0].start for _, own in histories if own)]), last)
    investigations = {each.finding: each for each in ledger.investigations()}
    devices: list[FleetDevice] = []
    retired: list[FleetDevice] = []
    for number, intervals in histories:
        visits = [each.entry for each in intervals if each.entry.day <= last]
        if not visits and number not in register.latest and intervals[0].start >= last:
            continue
        since = visits[-1].day if visits else _known_since(number, intervals, register)
        site = (
            (visits or [each.entry for each in intervals])[-1].site if intervals else register.site_of(number)
        )
        findings = [each for each in findings_of(intervals, register, investigations) if each.began <= last]
        due = since + timedelta(days=visit_every)
        device = FleetDevice(number, register.site_named(site), period, intervals, findings, due)
        (retired if since.isoformat() <= (register.retired_on(number) or "") else devices).append(device)
    devices.sort(key=lambda device: device.urgency)
    said = [(remark, entry) for entry in entries for remark in remarks.get(entry.id, ())]
    said.sort(key=lambda pair: pair[0], reverse=True)
    missed = [each for each in ledger.missed_visits() if str(period.first) <= each.visited <= str(last)]
    return FleetReport(period, visit_every, devices, retired, said, missed, ledger.bundles())


def _known_since(number: int, intervals: Sequence[VisitInterval], register: Register) -> date:
    return intervals[0].start if intervals else date.fromisoformat(register.latest[number].at[:10])
