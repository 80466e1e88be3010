"""Which devices and sites there are: the numbers that the maker has given out, and each site's one name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

from nightround_fleet.dates import in_words
from nightround_fleet.records import Entry, Registration

SHORTEST_MISSPELT_NAME = 5  # shorter ones are abbreviations, in which every letter counts

_DESIGNATION = re.compile(r"\d+|\b(?:[^\W\d]|[ivx]+)\b")  # Ward 2 is no misspelling of Ward 3, nor B of C


class Register:
    """Until the first number is assigned, only 0 is unassigned."""

    def __init__(self, registrations: Iterable[Registration], written: Counter[str]) -> None:
        """`written` counts the spellings of sites in the entries."""
        self.latest: dict[int, Registration] = {}
        assigned = []
        for registration in registrations:
            self.latest[registration.device] = registration
            assigned += [registration.site] * (registration.kind == "assign")
        self._is_kept = bool(assigned)
        self._names = _one_name_each(assigned, written)

    def retired_on(self, device: int) -> str | None:
        latest = self.latest.get(device)
        return latest.at[:10] if latest and latest.kind == "retire" else None

    def site_of(self, device: int) -> str:
        return self.latest[device].site if device in self.latest else ""

    def site_named(self, written: str) -> str:
        """The name under which a site is counted."""
        return self._names.get(plain(written), written)

    def doubt(self, entry: Entry) -> str | None:
        if not (device := entry.device):
            return "the device has none. Have one set at the next visit."
        if (retired := self.retired_on(device)) and entry.visited > retired:
            return f"{device} was retired on {in_words(retired)}. Assign it again if it is in use."
        if self._is_kept and device not in self.latest:
            return f"{device} is not in the register. Check the device, or assign the number."
        return None


@cache
def plain(site: str) -> str:
    """Without case, accents, spacing and punctuation, which never tell two sites apart."""
    return "".join(_words(site)) or site


def _words(site: str) -> list[str]:
    letters = re.sub(r"[\u0300-\u036f'\u2019]", "", unicodedata.normalize("NFKD", site.casefold()))
    return "".join(" " if unicodedata.category(each)[0] in "PZ" else each for each in letters).split()


def _one_name_each(assigned: Iterable[str], written: Counter[str]) -> dict[str, str]:
    """By plain name. One that is a slip of the pen away from an assigned or a commoner one counts as that."""
    trusted = dict.fromkeys(assigned)
    names: dict[str, str] = {}
    nearby: dict[tuple[str, ...], str] = {}
    for site in (*trusted, *(site for site, _ in written.most_common())):
        if (name := plain(site)) in names:
            continue
        # Two names are one slip apart if they agree once each has lost at most one letter.
        shortened = [name[:at] + name[at + 1 :] for at in range(len(name) + 1)]
        designations = _DESIGNATION.findall(" ".join(_words(site)))
        keys = [(each, *designations) for each in shortened if len(name) >= SHORTEST_MISSPELT_NAME]
        original = None if site in trusted else next(filter(None, map(nearby.get, keys)), None)
        names[name] = original or site
        if not original:
            for key in keys:
                nearby.setdefault(key, site)
    return names
