"""The one rule by which the names of classes and groups are matched, in the office and on the device."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from decimal import Decimal

YES_AND_NO = {"yes": "1", "y": "1", "true": "1", "no": "0", "n": "0", "false": "0"}

_WHOLE = re.compile(r"([+-]?\d{1,300})(?:\.0*|,0{0,2})?")  # 1,000 may be a thousand
_SCIENTIFIC = re.compile(r"[+-]?\d\.\d{1,30}e[+-]\d\d")  # as np.savetxt writes a class


def match_names(given: Collection[str], known: Sequence[str]) -> dict[str, int]:
    """The position among `known` of each given name that is there, however it is spelt.

    >>> match_names(["1.0", "Ward  A", "3"], ("1", "2", "ward a"))
    {'1.0': 0, 'Ward  A': 2}
    """

    def key(text: str) -> str:
        text = plain(text)
        return YES_AND_NO.get(text, text) if len(known) == 2 else text

    exact = {name: position for position, name in enumerate(known)}
    alike = {key(name): position for name, position in exact.items()}
    found = {name: exact.get(name, alike.get(key(name))) for name in given}
    return {name: position for name, position in found.items() if position is not None}


def plain(text: str) -> str:
    """One spelling for a name or a whole number, however a spreadsheet or a file system has saved it."""
    text = " ".join(unicodedata.normalize("NFC", text.casefold()).split())
    if whole := _WHOLE.fullmatch(text):
        return str(int(whole[1]))
    if _SCIENTIFIC.fullmatch(text) and (number := Decimal(text)) == int(number):
        return str(int(number))
    return text
