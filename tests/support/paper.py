"""Paper codes for tests."""

from dataclasses import replace

from nightround.report.code import Reading, encode
from nightround.vocabulary import AlarmName, Direction, Level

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
    alarms=(AlarmName.HARM, AlarmName.NOVELTY),
    sessions=412,
    dropped_share=3 / 415,
    estimated_error=0.41,
    error_low=0.35,
    error_high=0.47,
    divergence=3.9,
    unfamiliar_share=0.97,
    suspect=5,
    direction=Direction.ABOVE,
    sudo=("reliable",) * 3 + ("mixed",) * 4 + ("reliable",) * 2 + ("not assessable",),
)


def code_of(reading=HEALTHY, **changes):
    return encode(replace(reading, **changes))
