"""What a bundle says about one tolerance of the risk file."""

from nightround.bundle.specs import OutputSpec, Spec
from nightround.metrics import METRICS, Cases, Metric
from nightround.stats.arrays import Floats


class MetricSpec(Spec):
    output: str
    kind: str
    """A name in `METRICS`."""
    tolerance: float
    reference: float
    """The metric's shortfall, observed on the labelled reference."""
    part: int | None = None
    """The one class, label, value or structure that it concerns."""

    @property
    def metric(self) -> type[Metric]:
        return METRICS[self.kind]

    def terms(self, cases: Cases) -> list[Floats]:
        return list(self.metric.ratio(cases))

    def part_in(self, output: OutputSpec) -> int | None:
        """Where none is named, that of exclusive classes is the positive one, and any other is the whole."""
        refers_to_class = output.task.exclusive and not self.metric.counts_everyone
        return output.positive if self.part is None and refers_to_class else self.part

    def label_in(self, output: OutputSpec) -> str | None:
        return None if self.part is None or output.task.parts == 1 else output.task.part_names[self.part]
