"""What the demo does and says, in order."""

import textwrap
from collections.abc import Callable
from statistics import mean

from nightround.demo.device import DemoDevice, running_device
from nightround.demo.ward import BUNDLE, Ward
from nightround.report import code as paper
from nightround.report.code.describe import NO_NAMES, as_text
from nightround.report.published import View

PATIENTS_A_CHAPTER = 99  # what the screen calls recent
PATIENTS_A_SHIFT = 33
WIDTH = 76
CREDIT = (
    "The patients are from the SUPPORT2 study (Knaus et al., Annals of Internal Medicine 122:191, 1995). "
    "Data obtained from http://hbiostat.org/data courtesy of the Vanderbilt University Department of "
    "Biostatistics."
)


class Story:
    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._seen = 0

    def tell(self) -> None:
        self._say(
            "1. A ward's device predicts who will die within 60 days. Nightround starts beside it, and "
            "checks each session when the device is idle. It never learns an outcome."
        )
        with running_device(BUNDLE) as device:
            device.view_after(0)
            ward = Ward(device.socket)
            self._work(ward, device)

            self._say("2. Someone switches the thermometers to Fahrenheit. The application does not notice.")
            ward.in_fahrenheit = True
            view = self._work(ward, device)
            self._say("The device's own log has said so too:")
            for line in device.alerts:
                if " ALERT " in line:
                    self._say(line, indent="   ")

        self._say(
            "3. The code is all that leaves the hospital. The technician gets a character wrong, swaps two, "
            "and smudges another. In the maker's office:"
        )
        copy = _miscopied(view.code)
        self._show(f'$ nightround decode "{copy}"\n{as_text(paper.decode(copy), NO_NAMES)}\n')
        self._say(CREDIT)

    def _work(self, ward: Ward, device: DemoDevice) -> View:
        mistakes = []
        for _ in range(PATIENTS_A_CHAPTER // PATIENTS_A_SHIFT):
            mistakes += [ward.see_patient() for _ in range(PATIENTS_A_SHIFT)]
            self._seen += PATIENTS_A_SHIFT
            view = device.view_after(self._seen)
            self._show(f"   {self._seen:3} patients seen: {view.level}")
        self._show(f"\n$ nightround status\n{view.screen()}\n")
        self._say(f"The study's follow-up shows that the model was wrong for {mean(mistakes):.0%} of them.")
        return view

    def _say(self, text: str, indent: str = "") -> None:
        self._show(textwrap.fill(text, WIDTH, initial_indent=indent, subsequent_indent=indent) + "\n")


def _miscopied(code: str) -> str:
    groups = [list(group) for group in code.lower().split("-")]
    groups[1][2] = "7" if groups[1][2] != "7" else "t"
    groups[4][0] = "?"
    swapped = next(group for group in groups[6:] if group[1] != group[2])
    swapped[1], swapped[2] = swapped[2], swapped[1]
    return " ".join(map("".join, groups))
