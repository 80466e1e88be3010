"""Every constant of the trainer. Work is counted in operations, never timed, so that builds repeat."""

from dataclasses import dataclass
from pathlib import Path

from nightround.estimator.features import VERSION_1


@dataclass(frozen=True)
class Regularisation:
    features: tuple[str, ...]
    evenness: float
    """The pull towards equal shares in the verifiers' consensus."""
    steadiness: float
    """The weight of the level's variance, which the alarm must allow for, against the misses."""


@dataclass(frozen=True)
class TrainerSettings:
    # What a recipe may set.
    seed: int = 0
    milliseconds: float | None = None
    """For all trained verifiers, per record, on one slow core."""
    megabytes: float | None = None
    epochs: int | None = None
    """Faulty copies of each record. None: `usual_epochs`, or as many as `training_work` pays for."""
    backbone: Path | None = None

    # Convolutional verifiers.
    networks: int = 2
    network_operations: float = 1.2e7
    """Per record. A small network trained for long beats a large one trained briefly."""
    usual_epochs: int = 200
    training_work: float = 8e12
    """For each network: about four minutes of one core."""
    gpu_speedup: float = 20
    batch: int = 32
    values_at_a_time: int = 1_000_000
    learning_rate: float = 5e-3
    weight_decay: float = 0.05
    backbone_rate: float = 0.05
    """The share of the learning rate that pretrained weights get."""
    undistorted_share: tuple[float, float] = (0.15, 0.5)
    """For decisions and masks, and for measurements, which need more precision."""
    distillation_share: float = 0.3
    """Of the certified model's answer in each target. The rest is the label."""

    # Verifiers of tables, and of the summaries of signals.
    most_records: int = 20_000
    most_columns: int = 96
    """A wider table keeps the columns that the certified model relies on, and principal components."""
    folds: int = 4
    faulty_copies: tuple[int, int] = (4_000, 120_000)
    copies_per_mixup: int = 6
    mixup_step: float = 0.35
    """The usual share of the way to a neighbour, or away from it."""

    # Shift simulation.
    simulation_work: float = 1e12
    simulated_records: tuple[int, int] = (600, 50_000)
    streams: int = 400
    case_mixes: int = 150
    case_mix_weight: float = 3
    """Every clinic has a case mix of its own, and few have a fault."""
    reference_weight: float = 0.6
    """Of a subject of the reference in the estimate's level, beside a training subject."""

    # Calibration.
    most_verifiers: int = 3
    worth_another: float = 0.99
    """A larger set of verifiers must bring the miss down to this share."""
    for_tables: Regularisation = Regularisation(VERSION_1, evenness=0.01, steadiness=11)
    for_networks: Regularisation = Regularisation(
        ("implied_loss", "capped_loss", "verifier_doubt", "verifier_spread", "unfamiliarity"),
        evenness=0.5,
        steadiness=3,
    )
    """Simulated faults cover less of what can befall a picture than a table, so more would overfit them."""
    ridge: float = 0.03
    """The pull towards taking the verifiers at their word."""
    caution: float = 0.35
    """A subtle fault shows only in part, so the fit aims this much above the first two tolerances."""
    hopeless: float = 1.5
    """The miss, in tolerances, beyond which a fault counts for ever less."""
    floor_share: float = 0.02
    ceiling: float = 40
    """For an error with a unit, in tolerances or usual errors above the usual error."""
    # Real faults and clinics differ from the simulated ones, so the estimator's own errors are at least:
    least_own_error: float = 0.07  # of the usual error
    least_growth: float = 0.2  # of the rise
    least_unfamiliar: float = 0.15  # of the usual error
