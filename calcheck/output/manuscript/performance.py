"""The sentences of a manuscript's results that report one model's estimates."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from calcheck.messages.labels import STRATEGY_LABELS, TEST_LABELS
from calcheck.messages.numbers import (
    choose_decimals,
    format_estimate,
    format_exact_percent,
    format_interval,
    format_number,
    format_percent_range,
)
from calcheck.output.sections.subgroups import format_measure, format_risk_cells
from calcheck.results.assessment import Assessment, Comparison, PooledMeasure
from calcheck.stats.estimate import Estimate
from calcheck.stats.measures.registry import MEASURES
from calcheck.text import format_count, format_list

_CALIBRATION_NAMES = {
    "oe_ratio": "the O:E ratio",
    "intercept": "calibration-in-the-large",
    "slope": "the calibration slope",
    "ici": "the ICI",
}
_ACCURACY_NAMES = {"auc": "the AUC", "harrell_c": "Harrell's C", "brier": "the Brier score"}
_MEASURE_NAMES = _CALIBRATION_NAMES | _ACCURACY_NAMES
_DIRECTIONS = {
    "oe_ratio": {-1: "too high on average", 1: "too low on average"},
    "slope": {-1: "too extreme", 1: "too moderate"},
}


def iter_performance_sentences(model: Assessment) -> Iterator[str]:
    """Yield the sentences on the calibration, discrimination and overall accuracy of `model`."""
    if model.mean_prediction is not None and model.event_rate.estimate is not None:
        predicted, observed = format_risk_cells(model.mean_prediction, model.event_rate)
        yield (
            f"The mean predicted risk was {predicted}%, and the observed risk was "
            f"{observed.replace(' (', '% (')}."
        )
    for names in (_CALIBRATION_NAMES, _ACCURACY_NAMES):
        defined = [key for key in names if model.get_estimate(key).estimate is not None]
        yield _join_values([(names[key], format_measure(model, key)) for key in defined])
    if undefined := [
        name
        for key, name in _MEASURE_NAMES.items()
        if hasattr(model.metrics, key) and model.get_estimate(key).estimate is None
    ]:
        yield f"No estimate is available for {format_list(undefined, conjunction='or')}."
    signs = {key: model.get_estimate(key).compare_to(1) for key in _DIRECTIONS}
    if (model.metrics.slope.estimate or 0) <= 0:  # Such risks are reversed, not too extreme.
        signs["slope"] = 0
    if directions := [_DIRECTIONS[key][sign] for key, sign in signs.items() if sign]:
        yield f"The intervals indicate that the predicted risks were {format_list(directions)}."
    yield from _iter_optional_sentences(model)


def _iter_optional_sentences(model: Assessment) -> Iterator[str]:
    if (risk_range := model.risk_range) and risk_range.oe_ratio.estimate is not None:
        limits = format_percent_range(risk_range.low, risk_range.high)
        yield (
            f"For predicted risks of {limits}, the O:E ratio was "
            f"{format_estimate(risk_range.oe_ratio)} and the ICI "
            f"{format_estimate(risk_range.ici, 3)}."
        )
    if tests := [
        f"{'P < 0.001' if test.p < 0.001 else f'P = {test.p:.3f}'} ({TEST_LABELS[key]})"
        for key, test in model.significance_tests.items()
        if test.p is not None
    ]:
        yield f"The tests of calibration gave {format_list(tests)}."
    if widths := [entry for entry in model.precision if entry.width is not None]:
        met_count = sum(entry.more_patients == 0 for entry in widths)
        yield f"Of {format_count(len(widths), 'interval')} with a target width, {met_count} met it."


def describe_comparison(pair: Comparison) -> str:
    """Return the sentence on the paired differences in `pair`."""
    values = [
        f"{format_estimate(value, 3)} in {name}"
        for key, name in _MEASURE_NAMES.items()
        if (value := getattr(pair, key, Estimate())).estimate is not None
    ]
    values += [
        f"{format_estimate(item.difference, 3)} in net benefit at "
        f"{format_exact_percent(item.threshold)}"
        for item in pair.net_benefit
        if item.difference.estimate is not None
    ]
    text = format_list(values, max_count=len(values)) or "not estimable"
    return f"The paired differences ({pair.first} minus {pair.second}) were {text}."


def iter_threshold_sentences(model: Assessment) -> Iterator[str]:
    """Yield a sentence on the net benefit and accuracy of `model` at each of its thresholds."""
    unit = " per record" if model.patients < model.n else ""
    for item in model.net_benefit:
        if item.model.estimate is not None:
            yield (
                f"At a threshold of {format_exact_percent(item.threshold)}, net benefit{unit} was "
                f"{format_estimate(item.model, 3)}, a difference of "
                f"{format_estimate(item.gain, 3)} from {STRATEGY_LABELS[item.best_default]}; "
                f"sensitivity{unit} was {format_estimate(item.sensitivity, 3)} and specificity "
                f"{format_estimate(item.specificity, 3)}."
            )


def iter_subgroup_sentences(model: Assessment) -> Iterator[str]:
    """Yield the range of `model`'s estimates over each column's subgroups, and any pooled ones."""
    for column, members in groupby(model.subgroups, lambda group: group.column):
        groups, ranges = list(members), []
        for key in ("oe_ratio", "slope", "auc"):
            values = [x for group in groups if (x := group.get_estimate(key).estimate) is not None]
            if len(values) > 1:
                low, high = (format_number(x(values), MEASURES[key].decimals) for x in (min, max))
                ranges.append(f"{low} to {high} for {_MEASURE_NAMES[key]}")
        if ranges:
            yield f"Across the subgroups by {column}, estimates ranged from {format_list(ranges)}."
    pooled = [entry for entry in model.pooled if entry.mean.estimate is not None]
    if clauses := [_describe_pooled(entry) for entry in pooled if entry.measure in _MEASURE_NAMES]:
        yield f"Pooled over centres, {'; '.join(clauses)}."


def _describe_pooled(entry: PooledMeasure) -> str:
    details = [format_count(entry.centres, "centre")]
    if entry.new_centre.lower is not None:
        interval = format_interval(entry.new_centre, choose_decimals(entry.new_centre, 2))
        details.append(f"a prediction interval of {interval}")
    if entry.i_squared is not None:
        details.append(f"I² of {format_number(100 * entry.i_squared, 0)}%")
    value = format_estimate(entry.mean)
    return f"{_MEASURE_NAMES[entry.measure]} was {value}, with {format_list(details)}"


def _join_values(values: Sequence[tuple[str, str]]) -> str:
    """Return a sentence of `values`, which are pairs of a measure's name and its estimate."""
    text = format_list(f"{name} was {value}" for name, value in values)
    return f"{text[0].upper()}{text[1:]}." if text else ""
