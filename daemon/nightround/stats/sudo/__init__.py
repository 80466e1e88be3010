"""SUDO: which ranges of a model's probability hold a mixture of classes, judged without field labels.

Kiyasseh, Cohen, Jiang and Altieri, Nature Communications 15:1808 (2024). See docs/methods/sudo.md.
"""

from nightround.stats.sudo.exceedance import Exceedance
from nightround.stats.sudo.probes import ProbeMetric
from nightround.stats.sudo.procedure import Labelled, Sudo
from nightround.stats.sudo.profile import INTERVALS, MOST_OUTSIDE, Profile, RangeVerdict, equal_count_cuts
from nightround.stats.sudo.row_probes import RowProbes

__all__ = [
    "INTERVALS",
    "MOST_OUTSIDE",
    "Exceedance",
    "Labelled",
    "ProbeMetric",
    "Profile",
    "RangeVerdict",
    "RowProbes",
    "Sudo",
    "equal_count_cuts",
]
