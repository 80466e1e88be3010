"""What a bundle says about one tolerance of the risk file."""

from nightround.bundle.specs import Spec
from nightround.metrics import METRICS, Metric


class MetricSpec(Spec):
    output: str
    kind: str
    """A name in `METRICS`."""
    tolerance: float
    reference: float
    """The metric's shortfall, observed on the labelled reference."""
    column: int | None = None
    """The one label or structure that it concerns, where the output has several."""

    @property
    def metric(self) -> type[Metric]:
        return METRICS[self.kind]
