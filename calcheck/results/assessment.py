"""The assessment of one model, and the comparison of two."""

from dataclasses import dataclass, field
from typing import Literal

from calcheck.results.alerts import AlertCurve, AlertMeasures, Alerts
from calcheck.results.notes import Note
from calcheck.stats.counted_errors import CountedError
from calcheck.stats.curves.summary import Curve, Departure, LargestError
from calcheck.stats.distribution import Distribution
from calcheck.stats.estimate import Estimate, Significance
from calcheck.stats.follow_up import FollowUp
from calcheck.stats.measures.registry import CensoredMetrics, Metrics
from calcheck.stats.percentile_risks import PercentileRisk
from calcheck.stats.risk_groups import RiskGroup
from calcheck.text import quote_value

MiscalibrationDirection = Literal["too_low", "too_high", "too_extreme", "too_moderate"]


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    """The classification accuracy of a decision. `patients_flagged` have any row treated."""

    sensitivity: Estimate = Estimate()
    specificity: Estimate = Estimate()
    ppv: Estimate = Estimate()
    npv: Estimate = Estimate()
    treated_share: Estimate = Estimate()
    patients_flagged: int | None = None


@dataclass(frozen=True, kw_only=True)
class NetBenefit(Accuracy):
    """The consequences of treating everyone whose risk is at least `threshold`."""

    threshold: float
    model: Estimate
    treat_all: Estimate
    best_default: Literal["treat_all", "treat_none"]
    gain: Estimate
    standardised: Estimate
    true_positives_per_100: Estimate
    false_positives_per_100: Estimate
    avoided_per_100: Estimate
    observed_risk: Estimate = Estimate()
    overtreated: int | None = None
    undertreated: int | None = None
    wrong_side_share: Estimate = Estimate()
    evpi: Estimate = Estimate()
    """The expected value of perfect information. It describes the sample, so it has no limits."""


@dataclass(frozen=True, kw_only=True)
class DecisionCurve:
    """Net benefit over a range of thresholds, with the model's pointwise band."""

    threshold: list[float]
    model: list[float]
    lower: list[float] | None
    upper: list[float] | None
    treat_all: list[float]


@dataclass(frozen=True, kw_only=True)
class RiskRange:
    """The rows with a prediction from `low` to `high`. Errors use the curve of all rows."""

    low: float
    high: float
    n: int
    events: int | None
    oe_ratio: Estimate = Estimate()
    ici: Estimate = Estimate()
    emax: Estimate = Estimate()


@dataclass(frozen=True, kw_only=True)
class PooledEstimate:
    """A mean across centres, its range in a new one and its between-centre SD, `tau`.

    `centres` counts those that carry information on `measure`. `i_squared` is the proportion of
    a typical centre's variance that lies between centres. Only net benefit has a `threshold`.
    """

    column: str
    measure: str
    centres: int
    mean: Estimate = Estimate()
    new_centre: Estimate = Estimate()
    tau: float | None = None
    i_squared: float | None = None
    threshold: float | None = None


@dataclass(frozen=True, kw_only=True)
class PooledMeasure(PooledEstimate):
    """A model's pooled intercept, slope, oe_ratio, auc or net_benefit.

    `tau` is the SD of the log of the O:E ratio and of the logit of the AUC.
    """


@dataclass(frozen=True, kw_only=True)
class PooledDifference(PooledEstimate):
    """The pooled difference between two models within centres, on the measure's own scale."""


@dataclass(frozen=True, kw_only=True)
class Precision:
    """An interval's width, the user's target, and the additional patients needed to reach it."""

    measure: str
    threshold: float | None
    target_width: float
    width: float | None
    more_patients: int | None


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """One model on one set of rows. `n` and `events` count rows, whatever their weights.

    `events` is null for a subgroup or period so small that it would disclose outcomes.
    """

    name: str
    n: int
    events: int | None
    patients: int
    event_rate: Estimate = Estimate()
    mean_prediction: float | None = None
    follow_up: FollowUp | None = None
    metrics: Metrics | CensoredMetrics = Metrics()
    standard_errors: dict[str, float | None] = field(default_factory=dict)
    missing_information: dict[str, float | None] = field(default_factory=dict)
    ici_noise_floor: float | None = None
    largest_error: LargestError | None = None
    departures: list[Departure] = field(default_factory=list)
    counted_errors: list[CountedError] = field(default_factory=list)
    percentile_risks: list[PercentileRisk] = field(default_factory=list)
    curve: Curve | None = None
    distribution: Distribution | None = None
    risk_groups: list[RiskGroup] = field(default_factory=list)
    net_benefit: list[NetBenefit] = field(default_factory=list)
    decision_curve: DecisionCurve | None = None
    alerts: list[Alerts] = field(default_factory=list)
    alert_curve: AlertCurve | None = None
    risk_range: RiskRange | None = None
    significance_tests: dict[str, Significance] = field(default_factory=dict)
    subgroups: list[Subgroup] = field(default_factory=list)
    pooled: list[PooledMeasure] = field(default_factory=list)
    precision: list[Precision] = field(default_factory=list)
    findings: list[Note] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    @property
    def counts(self) -> str:
        """The rows and events, for a `repr`."""
        return f"n={self.n:,}" + ("" if self.events is None else f", events={self.events:,}")

    def get_estimate(self, measure: str, threshold: float | None = None) -> Estimate:
        """Return the metric or field `measure`, or the net benefit if `threshold` is given.

        A `measure` such as `alerts.ppv` is that alert measure at `threshold`.
        """
        if measure.startswith("alerts."):
            entry = next((entry for entry in self.alerts if entry.threshold == threshold), None)
            return getattr(entry, measure.removeprefix("alerts."), Estimate())
        if threshold is None:
            source = self.metrics if hasattr(self.metrics, measure) else self
            return getattr(source, measure, Estimate())
        benefits = {benefit.threshold: benefit.model for benefit in self.net_benefit}
        return benefits.get(threshold, Estimate())

    def __repr__(self) -> str:
        identifiers = (vars(self).get(key) for key in ("name", "column", "level", "period"))
        names = " ".join(quote_value(name) for name in identifiers if name is not None)
        return f"<{type(self).__name__} {names}: {self.counts}; {format_key_metrics(self.metrics)}>"


def format_key_metrics(metrics: Metrics) -> str:
    """Format the intercept, slope, ICI and AUC of `metrics` for a `repr`."""
    values = {key: getattr(metrics, key).estimate for key in ("intercept", "slope", "ici", "auc")}
    return ", ".join(
        f"{key}={value if value is None else format(value, '.3g')}" for key, value in values.items()
    )


@dataclass(frozen=True, kw_only=True)
class SubgroupDifference:
    """A subgroup's `measure` minus that of the category `minus`, the largest in its column."""

    minus: str
    measure: str
    threshold: float | None = None
    difference: Estimate = Estimate()


@dataclass(frozen=True, kw_only=True, repr=False)
class Subgroup(Assessment):
    """The assessment of the rows where `column` has the category `level`.

    `stands_out` is the direction of its miscalibration, if that differs significantly from the
    column's other categories. `independent` is whether its estimates are independent of theirs,
    which shared patients, imputations and a known prevalence rule out.
    """

    column: str
    level: str
    differences: list[SubgroupDifference] = field(default_factory=list)
    stands_out: MiscalibrationDirection | None = None
    independent: bool | None = None


@dataclass(frozen=True, kw_only=True)
class NetBenefitDifference:
    """The paired `difference` in net benefit at `threshold`, and those in accuracy."""

    threshold: float
    difference: Estimate
    sensitivity: Estimate = Estimate()
    specificity: Estimate = Estimate()
    ppv: Estimate = Estimate()
    npv: Estimate = Estimate()


# These two bases keep the measures of discrimination first, in the order of the tables.
@dataclass(frozen=True, kw_only=True)
class _DiscriminationDifferences:
    auc: Estimate = Estimate()
    average_precision: Estimate = Estimate()


@dataclass(frozen=True, kw_only=True)
class _ConcordanceDifferences(_DiscriminationDifferences):
    harrell_c: Estimate = Estimate()
    uno_c: Estimate = Estimate()


@dataclass(frozen=True, kw_only=True)
class Comparison(_DiscriminationDifferences):
    """`first` minus `second` on the same rows, for each measure that is declared as paired."""

    intercept: Estimate = Estimate()
    slope: Estimate = Estimate()
    ici: Estimate = Estimate()
    brier: Estimate = Estimate()
    log_loss: Estimate = Estimate()
    first: str
    second: str
    net_benefit: list[NetBenefitDifference]
    alerts: list[AlertMeasures] = field(default_factory=list)
    pooled: list[PooledDifference] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class CensoredComparison(Comparison, _ConcordanceDifferences):
    """A comparison with follow-up times, which adds Harrell's and Uno's C statistics."""
