"""What a bundle says about one tolerance of the risk file."""

from collections.abc import Sequence

from nightround.bundle.specs import OutputSpec, Spec
from nightround.metrics import METRICS, Cases, Metric
from nightround.stats.arrays import Floats

FieldKey = tuple[str, int | None, str]


class MetricSpec(Spec):
    output: str
    kind: str
    """A name in `METRICS`."""
    tolerance: float
    reference: float
    """The metric's shortfall, observed on the labelled reference."""
    part: int | None = None
    """The one class, label, value or structure that it concerns."""
    fitted: tuple[float, ...] = ()
    """What the metric itself has learnt from the reference."""

    @property
    def metric(self) -> type[Metric]:
        return METRICS[self.kind]

    def terms(self, cases: Cases) -> list[Floats]:
        return self.metric.terms(cases, self.fitted)

    @property
    def field_keys(self) -> list[FieldKey]:
        return [(self.output, self.part, name) for name in self.metric.field_names]

    def part_in(self, output: OutputSpec) -> int | None:
        """Where none is named, that of exclusive classes is the positive one, and any other is the whole."""
        refers_to_class = output.task.exclusive and not self.metric.counts_everyone
        return output.positive if self.part is None and refers_to_class else self.part

    def label_in(self, output: OutputSpec) -> str | None:
        return None if self.part is None or output.task.parts == 1 else output.task.part_names[self.part]


def field_keys(specs: Sequence[MetricSpec]) -> list[FieldKey]:
    """The columns of `Scores.metric_fields`."""
    return list(dict.fromkeys(key for spec in specs for key in spec.field_keys))


def pooled_shortfall(specs: Sequence[MetricSpec], index: int, means: Floats) -> float:
    """Of a metric with fields, from the means of all `metric_fields`. NaN if no session was at risk."""
    by_key, spec = dict(zip(field_keys(specs), means.tolist(), strict=True)), specs[index]
    return spec.metric.pooled({key[-1]: by_key[key] for key in spec.field_keys}, spec.fitted)
