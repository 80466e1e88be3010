"""Paper codes for tests: HEALTHY and FAULTY in version 1, QUIET and EVENTFUL in version 2."""

from dataclasses import replace

from nightround.report.code import CodedEpisode, CodedTotals, Reading, encode
from nightround.vocabulary import Level

HEALTHY = Reading(
    device=1042,
    bundle_tag="3F9A",
    serial=12,
    level=Level.OK,
    running=True,
    sessions=132,
    limit=0.33,
    reference_error=0.28,
    estimated_error=0.28,
    error_low=0.25,
    error_high=0.31,
    divergence=1.0,
    unfamiliar_share=0.01,
)
FAULTY = replace(
    HEALTHY,
    serial=38,
    level=Level.ALERT,
    alarms=("harm", "novelty"),
    sessions=412,
    dropped_share=3 / 415,
    estimated_error=0.41,
    error_low=0.35,
    error_high=0.47,
    divergence=3.9,
    unfamiliar_share=0.97,
    suspect=5,
    direction="above",
    sudo=("reliable",) * 3 + ("mixed",) * 4 + ("reliable",) * 2 + ("not assessable",),
)
QUIET = replace(
    HEALTHY,
    divergence=None,
    unfamiliar_share=None,
    totals=CodedTotals(installation=77, release="0.2", days=30),
)
EPISODE = CodedEpisode(303, 108, 22, 2.5, "harm", Level.ALERT, "open", suspect=5, direction="above")
EVENTFUL = replace(
    FAULTY,
    totals=QUIET.totals._replace(dropped=3, days=90, blind_days=2, rise_sum=272),
    episodes=(EPISODE,),
    episode_count=1,
)


def code_of(reading=HEALTHY, **changes):
    return encode(replace(reading, **changes))
