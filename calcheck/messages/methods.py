"""The methods paragraphs of the reports, which follow the settings used."""

from collections.abc import Iterator, Sequence

from calcheck.messages.alerts import iter_early_warning_methods
from calcheck.messages.centres import HELD_OUT_METHODS
from calcheck.messages.follow_up import describe_censoring_methods
from calcheck.messages.imputations import describe_stacked_update, iter_imputation_methods
from calcheck.messages.labels import format_thresholds, get_row_noun
from calcheck.messages.model_file import iter_model_file_methods
from calcheck.messages.numbers import format_exact_percent, format_percent_range
from calcheck.messages.sampling import build_prior_correction_finding, iter_sampling_methods
from calcheck.results.assessment import Assessment
from calcheck.results.notes import Note
from calcheck.results.recalibrate import RecalibrateResult
from calcheck.results.reportable import ReportableResult
from calcheck.stats.measures.registry import CensoredMetrics
from calcheck.stats.recalibration.selection import PARAMETER_PENALTY
from calcheck.text import format_count, format_list

VERSION_1_METHODS = (
    "These results were stored in format version 1. Methods have changed since, so those that "
    "were used are stated only in the report that was written with the results."
)
UPDATE_DESCRIPTIONS = {
    "intercept": "re-estimating the intercept (Steyerberg et al. 2004)",
    "logistic": "logistic recalibration of the intercept and slope (Cox 1958)",
    "beta": "beta calibration (Kull et al. 2017)",
    "spline": "a monotone quadratic spline of the log odds (Ramsay 1988)",
    "isotonic": "isotonic regression (Zadrozny and Elkan 2002)",
    "revision": "a logistic model on its log odds and further covariates (Steyerberg et al. 2004)",
    "multicalibration": (
        "multicalibration (Hébert-Johnson et al. 2018), here a logistic model on its log odds and "
        "on the rules and smooth terms that a stepwise search selected"
    ),
    "temperature": "temperature scaling (Guo et al. 2017)",
    "matrix": "penalised matrix scaling of the log probabilities (Kull et al. 2019)",
    "cox": "re-estimating the Cox slope and the baseline survival (van Houwelingen 2000)",
    "auto": (
        "the best of no update, intercept, logistic, beta and monotone spline recalibration, "
        f"by deviance penalised {PARAMETER_PENALTY} for each parameter"
    ),
}


def describe_assessment_methods(result: ReportableResult, models: Sequence[Assessment]) -> str:
    """Return the paragraph on how the measures of `models`, from `result`, were estimated."""
    return " ".join(group_assessment_methods(result, models).values())


def group_assessment_methods(
    result: ReportableResult,
    models: Sequence[Assessment],
    *,
    has_several_horizons: bool = False,
    with_summary: bool = True,
) -> dict[str, str]:
    """Return the paragraphs on how the measures of `models`, from `result`, were estimated.

    The keys are their headings. If `has_several_horizons`, `models` at one of them stand for all.
    `with_summary` includes the methods of the reports' summary and findings.
    """
    model = models[0]
    groups = {
        "Calibration": _iter_calibration_methods(result, models),
        "Discrimination and overall accuracy": _iter_accuracy_methods(result, model),
        "Alerts": iter_early_warning_methods(result.settings, model),
        "Study design": _iter_design_methods(
            result, models, has_several_horizons=has_several_horizons
        ),
        "Clinical utility": _iter_decision_methods(result, model),
        "Further analyses": _iter_optional_methods(models, with_summary=with_summary),
        "Multiple imputation": iter_imputation_methods(result.input, model),
    }
    return {title: text for title, group in groups.items() if (text := " ".join(group))}


def _has_simple_design(result: ReportableResult, model: Assessment) -> bool:
    """Return whether the rows of `model` are independent, unweighted and uncensored."""
    source, is_censored = result.input, model.follow_up and model.follow_up.censored
    is_survey = source.psu or source.strata
    is_weighted = source.weight or source.population_prevalence
    return not (is_weighted or is_survey or is_censored or model.patients < model.n)


def _iter_calibration_methods(
    result: ReportableResult, models: Sequence[Assessment]
) -> Iterator[str]:
    settings, is_simple = result.settings, _has_simple_design(result, models[0])
    yield (
        f"Calibration was assessed with calcheck {result.calcheck_version}, with "
        f"{format_exact_percent(settings['level'])} confidence intervals, following the "
        "hierarchy of Van Calster et al. 2016."
    )
    scaling = "" if is_simple else ", scaled by the design effect (Rao and Scott 1981)"
    yield (
        "Calibration-in-the-large was the intercept of a logistic model with the predicted log "
        "odds as an offset, and the calibration slope was their coefficient in a logistic model "
        "(Cox 1958), whose constant is the joint intercept; all have profile-likelihood "
        f"intervals{scaling}. The O:E ratio is observed over expected events, with a Wald interval "
        "on the log scale (Debray et al. 2017)."
    )
    yield from _iter_curve_methods(result, models)
    sample_size = "" if is_simple else " at the effective sample size"
    yield (
        "The expected calibration error (ECE; Naeini et al. 2015) is the mean absolute gap between "
        f"observed and predicted risk in up to {settings['risk_groups']} groups cut at quantiles. "
        f"Event rates, overall and in those groups, have score intervals{sample_size} "
        "(Wilson 1927)."
    )


def _iter_curve_methods(result: ReportableResult, models: Sequence[Assessment]) -> Iterator[str]:
    settings = result.settings
    descriptions = {
        "loess": f"loess (span {settings['span']:g}, degree 2)",
        "adaptive": "a penalised logistic spline of the log odds with data-driven smoothing",
        "spline": f"a restricted cubic spline of the log odds with {settings['knots']} knots",
        "observed_rates": "the observed rate at each predicted risk",
    }
    assessments = [*models, *(group for model in models for group in model.subgroups)]
    methods = dict.fromkeys(item.curve.method for item in assessments if item.curve)
    if not methods:
        yield "The calibration curve was not estimable."
        return
    first, *others = (descriptions[method] for method in methods)
    alternatives = format_list(others, conjunction="or")
    fallbacks = f" (where the data required it, {alternatives})" if others else ""
    bands = dict.fromkeys(
        "Agresti-Coull limits"
        if method == "observed_rates"
        else "an undersmoothed penalised spline"
        for method in methods
    )
    yield (
        f"The calibration curve was {first}{fallbacks}. Its pointwise band for the true curve "
        f"came from {format_list(bands, conjunction='or')}."
    )
    yield (
        "The integrated calibration index (ICI), E50, E90 and Emax are the mean, median, 90th "
        "percentile and maximum of its absolute distance from the predictions (Austin and "
        f"Steyerberg 2019); their intervals come from {settings['draws']:,} drawn curves, with "
        "lower limits by test inversion, and all but Emax's allow for the sampling of predictions. "
        "The noise floor is the ICI to expect of a perfect model."
    )
    if models[0].metrics.eci.estimate is not None:
        yield (
            "The estimated calibration index (ECI; Van Hoorde et al. 2015) is 100 times the mean "
            "squared distance, and has no interval."
        )


def _iter_accuracy_methods(result: ReportableResult, model: Assessment) -> Iterator[str]:
    variance = "the variance of DeLong et al. 1988"
    if not _has_simple_design(result, model):
        variance = "a sandwich variance of its influence function"
    yield f"The area under the ROC curve (AUC) has an interval on the logit scale, from {variance}."
    yield from _iter_survival_methods(model)
    yield (
        "The Brier score is the mean squared error of the risks (Brier 1950). The null model "
        "predicts the event rate for everyone, and the scaled Brier score is one minus the ratio "
        "of the two scores (Kattan and Gerds 2018). Log loss is the mean negative log-likelihood "
        "(Good 1952), and average precision is the step-wise area under the precision-recall "
        "curve. The Brier scores, log loss and average precision have delta-method intervals on "
        "the log or logit scale, except the null model's, which follows from the event rate's."
    )
    if model.metrics.brier_miscalibration.estimate is not None:
        yield (
            "The Brier score was split by isotonic regression into miscalibration minus "
            "discrimination plus uncertainty (Dimitriadis et al. 2021). Noise inflates the first "
            "two parts, which have no intervals."
        )


def describe_update_method(method: str, notes: Sequence[Note]) -> str:
    """Return the phrase for the update `method`, in the variant that `notes` record."""
    if any(note.code == "fine_gray_update" for note in notes):
        return "re-estimating the subdistribution hazard's slope and baseline (Fine and Gray 1999)"
    return UPDATE_DESCRIPTIONS[method]


def describe_update_methods(result: RecalibrateResult, *, with_equation: bool = True) -> str:
    """Return how the update in `result` was fitted and evaluated, `with_equation` or without."""
    settings, sample = result.settings, result.recalibrator.sample
    if sample.events is None or result.evaluation is None:
        after = result.evaluation.after if result.evaluation else None
        evaluation = f"evaluated in {after.n:,} rows" if after else "not evaluated"
        source = build_prior_correction_finding(settings).message
        return f"{source} The update was {result.equation}. It was {evaluation}."
    method = describe_update_method(settings["method"], result.notes)
    equation = f": {result.equation}" if with_equation else ""
    fitting = (
        f"The model was updated by {method}, in {sample.n:,} rows "
        f"with {format_count(sample.events, 'event')}"
        f"{equation}.{describe_stacked_update(result.input)}"
    )
    if result.evaluation.design == "test_data":
        return f"{fitting} It was evaluated in {result.evaluation.after.n:,} separate rows."
    if result.evaluation.design == "leave_centre_out":
        return f"{fitting} {HELD_OUT_METHODS}"
    unit = "sampling unit" if settings.get("psu") else "patient"
    exception = " other than the Cox slope" if settings.get("follow_up") else ""
    return (
        f"{fitting} It was evaluated by {settings['folds']}-fold cross-validation of the whole "
        f"procedure, keeping each {unit}'s rows together. Intervals for the overall calibration "
        f"measures{exception} were widened to cover {settings['resamples']} bootstrap refits "
        "assessed on the original rows."
    )


def _iter_survival_methods(model: Assessment) -> Iterator[str]:
    if not isinstance(metrics := model.metrics, CensoredMetrics):
        return
    if metrics.uno_c.estimate is not None:
        yield (
            "Harrell's and Uno's C (Harrell et al. 1982; Uno et al. 2011) used follow-up to the "
            "horizon, with infinitesimal jackknife intervals on the logit scale."
        )
    elif metrics.harrell_c.estimate is not None:
        yield (
            "Harrell's C (Harrell et al. 1982) kept patients with a competing event at risk until "
            "the horizon, with an infinitesimal jackknife interval on the logit scale."
        )
    if metrics.cox_slope.estimate is not None:
        yield (
            "The Cox slope was the coefficient of log(-log(1 - risk)) in a Cox model up to the "
            "horizon, with Efron's method for ties and a Wald interval."
        )


def _iter_design_methods(
    result: ReportableResult, models: Sequence[Assessment], *, has_several_horizons: bool
) -> Iterator[str]:
    model = models[0]
    yield from iter_model_file_methods(result.input)
    if result.input.rows_dropped:
        yield f"Rows that lacked a needed value were left out ({result.input.rows_dropped:,})."
    if model.follow_up:
        has_several_models = result.command == "assess" and len(models) > 1
        yield describe_censoring_methods(
            model.follow_up,
            has_several_models=has_several_models,
            has_several_horizons=has_several_horizons,
        )
    yield from iter_sampling_methods(result.settings)
    if result.input.weight:
        yield "Estimates used sampling weights, and intervals used sandwich variances."
    if model.patients < model.n:
        yield (
            "Intervals allowed for repeated rows per patient through cluster-robust variances "
            "(Liang and Zeger 1986)."
        )


def _iter_decision_methods(result: ReportableResult, model: Assessment) -> Iterator[str]:
    if model.decision_curve or model.net_benefit:
        yield (
            "Net benefit is true positives minus false positives weighted by the odds of the "
            f"threshold, per {get_row_noun(model)} (Vickers and Elkin 2006), with intervals by the "
            "method of variance estimates recovery (Zou and Donner 2008). It was compared with "
            "treating everyone and treating nobody."
        )
    if model.net_benefit:
        thresholds = format_thresholds(model.net_benefit, max_count=50)
        yield (
            f"Net benefit was evaluated at {thresholds}, treating risks at or above the threshold. "
            "Standardised net benefit is divided by the event rate, and interventions avoided are "
            "the gain over treating everyone divided by the threshold's odds. Sensitivity, "
            "specificity, the positive and negative predictive values (PPV, NPV) and the share "
            "treated have score intervals (Wilson 1927). The observed risk at a threshold, and the "
            "share on the wrong side of it, were read from the calibration curve."
        )
    if any(benefit.evpi.estimate is not None for benefit in model.net_benefit):
        yield (
            "The expected value of perfect information is the net benefit expected to be lost by "
            "choosing a strategy from this sample, by the asymptotic method "
            "(Sadatsafavi et al. 2023)."
        )
    if model.net_benefit and not _has_simple_design(result, model):
        yield (
            "To allow for the design, the limits of the predictive values were instead "
            "recovered from those of the shares of true and false results."
        )
    if rules := result.settings.get("rule"):
        yield (
            f"Yes/no rules ({format_list(rules)}) were assessed on the same rows, treating those "
            "whom the rule flags at every threshold, and set against the models by paired "
            "differences in net benefit."
        )


def _iter_optional_methods(models: Sequence[Assessment], *, with_summary: bool) -> Iterator[str]:
    model = models[0]
    if with_summary and any(candidate.percentile_risks for candidate in models):
        yield (
            "Observed risks in the summary were read from the curve at the 10th, 50th and 90th "
            "percentiles of the predictions. They are reported only when calibration is rejected, "
            "so their distances from the predictions were shrunk by conditional maximum likelihood."
        )
    if risk_range := model.risk_range:
        limits = format_percent_range(risk_range.low, risk_range.high)
        yield f"Errors for predicted risks of {limits} came from the curve fitted on all rows."
    if model.subgroups:
        columns = format_list(dict.fromkeys(group.column for group in model.subgroups))
        yield f"Subgroups by {columns} were assessed in the same way."
        if with_summary:
            yield (
                "One was named as clearly off only if the intercepts or slopes were heterogeneous "
                "(Cochran 1954) and it differed from the ideal, after Bonferroni's adjustment for "
                "the number of tests (Dunn 1961)."
            )
        yield "The tables' intervals are not adjusted for multiple comparisons."
    if with_summary and any(group.differences for group in model.subgroups):
        yield (
            "Each subgroup was compared with the largest in its column, with limits for the "
            "difference recovered from those of the two estimates (Zou and Donner 2008)."
        )
    yield from _iter_pooling_methods(models)
    if model.decision_curve and len(models) > 1:
        yield "Models were compared by paired differences on the same rows."
    if model.significance_tests:
        yield (
            "Hosmer-Lemeshow, likelihood ratio and Spiegelhalter tests were added (Hosmer and "
            "Lemeshow 1980; Cox 1958; Spiegelhalter 1986)."
        )
    if model.precision:
        yield "Interval widths were set against the stated targets (Riley et al. 2021)."


def _iter_pooling_methods(models: Sequence[Assessment]) -> Iterator[str]:
    model = models[0]
    if model.pooled:
        yield (
            "Centres were pooled by one-stage random-effects models (maximum likelihood, adaptive "
            "Gauss-Hermite quadrature; Stijnen et al. 2010), with the O:E ratio on the log scale "
            "and the AUC on the logit scale. Their intervals "
            "average over the between-centre SD under Jeffreys' prior."
        )
    if any(entry.i_squared is not None for entry in model.pooled):
        yield "Heterogeneity is given as I² (Higgins and Thompson 2002)."
    extras = ["net benefits"] if any(entry.threshold for entry in model.pooled) else []
    extras += ["differences between models"] if model.pooled and models[1:] else []
    if extras:
        yield (
            f"The {format_list(extras)} were pooled by normal random-effects models, with "
            "variances inversely proportional to the centres' sizes."
        )
