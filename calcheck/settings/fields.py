"""Every setting, declared once. Flags, config keys, Python keywords and docs come from here.

`Settings` inherits the fields of a few typed groups, and a function takes the smallest group that
it needs. They are plain dataclasses, so that `--help` loads no numerical library.
"""

from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any, ClassVar, Literal, get_args

from calcheck import limits

DATA, CONTEXT, METHOD = "Data", "Context", "Method"
DECISIONS, GATES, OUTPUT = "Decisions and subgroups", "Gates", "Output"
UPDATE, PLANNING, WIDTHS, MONITORING = "Update", "Assumptions", "Target widths", "Monitoring"
SEARCH, FIGURES = "Search", "Figures"
_SECTIONS = (
    DATA,
    CONTEXT,
    METHOD,
    DECISIONS,
    GATES,
    UPDATE,
    SEARCH,
    PLANNING,
    WIDTHS,
    MONITORING,
    FIGURES,
    OUTPUT,
)

# A result records these as lists only if there are several targets.
_TARGET_SETTINGS = ("outcome", "at")

Method = Literal[
    "intercept",
    "logistic",
    "beta",
    "spline",
    "isotonic",
    "revision",
    "multicalibration",
    "temperature",
    "matrix",
    "cox",
    "auto",
]


def _declare[T](
    default: T, group: str, metavar: str | None, description: str, **bounds: float
) -> T:
    metadata = {"group": group, "metavar": metavar, "description": description, **bounds}
    return field(default=default, metadata=metadata)


def _declare_width(measure: str) -> float | None:
    description = f"The full interval width wanted for {measure}."
    return _declare(None, WIDTHS, "WIDTH", description, ge=1e-4, le=100)


@dataclass(frozen=True, kw_only=True)
class ContextSettings:
    """What the user states about the study."""

    outcome_definition: str | None = _declare(None, CONTEXT, "TEXT", "What counts as the event.")
    horizon: str | None = _declare(None, CONTEXT, "TEXT", "The time that the risk refers to.")
    population: str | None = _declare(None, CONTEXT, "TEXT", "Who the patients are.")
    setting: str | None = _declare(None, CONTEXT, "TEXT", "Where and when they were seen.")
    validation: Literal["apparent", "internal", "external"] | None = _declare(
        None, CONTEXT, None, "How these data relate to those that built the model."
    )
    guides_treatment: bool = _declare(
        True, CONTEXT, None, "Whether the model is meant to guide treatment; for the checklist."
    )


@dataclass(frozen=True, kw_only=True)
class DataSettings(ContextSettings):
    """Where the data are, and what their columns mean."""

    data: str | None = _declare(
        None,
        DATA,
        "DATA",
        "A file, a Parquet folder or - for standard input. Default: piped data, then the config's.",
    )
    outcome: tuple[str, ...] = _declare(
        (),
        DATA,
        "COL",
        "The outcome column. Default: the only one with a usual name. Repeat it for more labels.",
        max_length=limits.TARGETS,
    )
    prediction: tuple[str, ...] = _declare(
        (),
        DATA,
        "COL",
        "The predicted risks. Default: the only column with a usual name. "
        "In assess, repeat it to compare models. With several targets, {} stands for the target.",
        max_length=limits.TARGETS,
    )
    category: tuple[str, ...] = _declare(
        (),
        DATA,
        "VALUE",
        "A class of the outcome, in order; the first is the reference. Repeatable. Default: the "
        "outcome's values.",
        max_length=limits.TARGETS,
    )
    ordinal: bool = _declare(False, DATA, None, "The classes are ordered grades, lowest first.")
    event: str | None = _declare(
        None,
        DATA,
        "VALUE",
        "The outcome value that is the event. Not needed for 0/1, true/false or yes/no.",
    )
    scale: Literal["probability", "percent", "logit", "survival"] = _declare(
        "probability",
        DATA,
        None,
        "How the predictions are written. With survival, the risk is one minus the column.",
    )
    where: tuple[str, ...] = _declare(
        (),
        DATA,
        "EXPR",
        "Keep the rows that meet a condition, such as age >= 18. Repeatable.",
        max_length=limits.FILTERS,
    )
    ignore: tuple[str, ...] = _declare(
        (), DATA, "COL", "A column from which nothing is inferred. Repeatable."
    )
    model_column: str | None = _declare(
        None, DATA, "COL", "The name of each row's model, where models are stacked in rows."
    )
    predicted_class: str | None = _declare(
        None, DATA, "COL", "The predicted class, where the prediction is the confidence in it."
    )
    outcomes: str | None = _declare(
        None, DATA, "FILE", "A second file that holds the outcomes. Needs --join."
    )
    join: tuple[str, ...] = _declare(
        (),
        DATA,
        "COL",
        "A key column that the data and --outcomes share. Repeatable.",
        max_length=limits.JOIN_COLUMNS,
    )
    missing: tuple[str, ...] = _declare(
        (), DATA, "CODE", "A further missing-value code: -99, or age=99 for one column. Repeatable."
    )
    id: str | None = _declare(
        None, DATA, "COL", "The patient identifier. Intervals then allow for repeated rows."
    )
    detect_id: bool = _declare(
        True, DATA, None, "Find the patient identifier. Turn off if the rows are independent."
    )
    weight: str | None = _declare(None, DATA, "COL", "Sampling weights.")
    sampling_weights: bool = _declare(
        False, DATA, None, "The weights are sampling weights, even if they look like counts."
    )
    strata: str | None = _declare(None, DATA, "COL", "The strata of a survey's design.")
    psu: str | None = _declare(
        None, DATA, "COL", "A survey's primary sampling units, which may be numbered within strata."
    )
    count: str | None = _declare(
        None, DATA, "COL", "The number of patients that each row stands for."
    )
    total: str | None = _declare(
        None,
        DATA,
        "COL",
        "The number of patients in a row whose outcome column counts their events.",
    )
    population_prevalence: float | None = _declare(
        None,
        DATA,
        "SHARE",
        "The event rate in the population, to which a case-control sample is weighted.",
        ge=1e-6,
        le=1 - 1e-6,
    )
    one_vs_rest: bool = _declare(
        False, DATA, None, "Take every outcome but --event as a non-event."
    )
    follow_up: str | None = _declare(
        None,
        DATA,
        "COL",
        "The time to the event or to censoring. The outcome is then the status. Needs --at.",
    )
    origin: str | None = _declare(
        None,
        DATA,
        "COL",
        "The date on which follow-up starts. --follow-up is then a date, and --at a duration.",
    )
    at: tuple[float, ...] = _declare(
        (),
        DATA,
        "T",
        "The horizon of the predicted risks, in the unit of --follow-up. With --origin, it is a "
        "duration such as 5y. Repeatable.",
        max_length=limits.HORIZONS,
    )
    competing: tuple[str, ...] = _declare(
        (),
        DATA,
        "VALUE",
        "A status that rules out the event, such as death. Repeatable.",
        max_length=limits.COMPETING_VALUES,
    )
    censoring: Literal["by_risk", "independent"] = _declare(
        "by_risk",
        DATA,
        None,
        "Whether the chance of being censored may depend on the predicted risk.",
    )
    complete_follow_up: bool = _declare(
        False, DATA, None, "Every outcome is known, whatever a time column suggests."
    )
    time: str | None = _declare(
        None, DATA, "COL", "The column of dates or years, for monitor and for --outcome-delay."
    )
    time_format: str | None = _declare(
        None,
        DATA,
        "FORMAT",
        "For ambiguous dates, such as %d/%m/%Y; or excel or unix for numbers. With "
        "--event-time, numbers may be seconds, minutes, hours or days.",
    )
    outcome_delay: int | None = _declare(
        None,
        DATA,
        "DAYS",
        "The days until an outcome is known. Outcomes this close to the last date are left out. "
        "Needs --time.",
        ge=0,
        le=limits.OUTCOME_DELAY_DAYS,
    )
    as_of: str | None = _declare(
        None,
        DATA,
        "DATE",
        "When the extract was made, or today. Outcomes that were not due by then are left out. In "
        "monitor, an older last row raises an alarm; for that, --fail-on-alarm implies today.",
    )
    event_time: str | None = _declare(
        None, DATA, "COL", "The time of the event, for scores that are repeated. Needs --within."
    )
    within: str | None = _declare(
        None, DATA, "DURATION", "How soon after a score an event counts, such as 12h."
    )
    encounter: str | None = _declare(
        None, DATA, "COL", "The stay that each score belongs to. Default: the key of --join."
    )
    snooze: str | None = _declare(
        None, DATA, "DURATION", "How long an alert silences the next ones, such as 8h."
    )
    encounter_outcome: bool = _declare(
        False, DATA, None, "Every timed score predicts the outcome of its whole encounter."
    )
    treated: str | None = _declare(
        None, DATA, "COL", "A yes/no column: whether an intervention may have changed the outcome."
    )
    imputation: str | None = _declare(
        None,
        DATA,
        "COL",
        "The number of each stacked imputation. Default: a column with a usual name.",
    )
    model: tuple[str, ...] = _declare(
        (),
        DATA,
        "FILE",
        "Compute the predictions from a published model's coefficients. Repeatable.",
        max_length=limits.MODELS,
    )
    table: str | None = _declare(
        None,
        DATA,
        "NAME",
        "The table or view of a SQLite or DuckDB file. Default: the only one that has the columns.",
    )
    sheet: str | None = _declare(
        None, DATA, "NAME", "The workbook sheet. Default: the only one that has the columns."
    )
    encoding: str | None = _declare(
        None, DATA, "NAME", "The text encoding, if not UTF-8, UTF-16 or Windows-1252."
    )
    decimal: Literal["point", "comma"] | None = _declare(
        None, DATA, None, "The decimal mark. Needed only where 1,234 could mean either."
    )
    rule: tuple[str, ...] = _declare(
        (),
        DECISIONS,
        "COL",
        "A yes/no test or rule to compare in the decision curve. Repeatable.",
        max_length=limits.RULES,
    )
    by: tuple[str, ...] = _declare(
        (),
        DECISIONS,
        "COL",
        "A subgroup column. Cut a numeric one with age:60,75; cross two with sex+ward. Repeatable.",
    )
    centre: str | None = _declare(
        None, DECISIONS, "COL", "A column of centres: subgroups, plus random-effects pooling."
    )
    describe: tuple[str, ...] = _declare(
        (),
        OUTPUT,
        "COL",
        "A column for the table of characteristics. Repeatable. Default in a manuscript: a model "
        "file's predictors.",
        max_length=limits.DESCRIBED_COLUMNS,
    )
    covariate: tuple[str, ...] = _declare(
        (),
        UPDATE,
        "COL",
        "A column for revision, or to search (default: every usable one). ward:each makes numbers "
        "categories. For revision, age:60,75 cuts a column and sex+ward crosses two. Repeatable.",
    )
    training_prevalence: float | None = _declare(
        None,
        UPDATE,
        "SHARE",
        "The event rate in undersampled training data. With --population-prevalence, the "
        "intercept update needs no outcomes.",
        ge=1e-6,
        le=1 - 1e-6,
    )


@dataclass(frozen=True, kw_only=True)
class EstimationSettings(ContextSettings):
    """Which measures are estimated, and how."""

    curve: Literal["adaptive", "loess", "spline"] = _declare(
        "adaptive",
        METHOD,
        None,
        "The calibration curve. Use loess or spline to compare with a published ICI.",
    )
    span: float = _declare(
        0.75,
        METHOD,
        "SHARE",
        "The share of rows in each loess neighbourhood. It implies --curve loess.",
        ge=0.1,
        le=1,
    )
    knots: int = _declare(5, METHOD, "N", "The number of spline knots.", ge=3, le=7)
    risk_groups: int = _declare(
        10,
        METHOD,
        "N",
        "The number of groups for the ECE and the grouped table.",
        ge=2,
        le=limits.RISK_GROUPS,
    )
    level: float = _declare(0.95, METHOD, "LEVEL", "The confidence level.", ge=0.5, le=0.999)
    draws: int = _declare(
        1000, METHOD, "N", "Drawn curves behind the error intervals.", ge=100, le=limits.DRAWS
    )
    seed: int = _declare(1, METHOD, "N", "The seed for the simulation.", ge=0)
    significance_tests: bool = _declare(
        False, METHOD, None, "Add the Hosmer-Lemeshow, likelihood ratio and Spiegelhalter tests."
    )
    threshold: tuple[float, ...] = _declare(
        (),
        DECISIONS,
        "T",
        "The risk at or above which you would act, such as 0.1. Choose it in advance. Repeatable.",
        max_length=limits.THRESHOLDS,
    )
    risk_range: tuple[float, float] | None = _declare(
        None, DECISIONS, "LOW HIGH", "The clinically relevant range of risks."
    )
    oe_width: float | None = _declare_width("the O:E ratio")
    intercept_width: float | None = _declare_width("the intercept")
    slope_width: float | None = _declare_width("the slope")
    auc_width: float | None = _declare_width("the AUC")
    net_benefit_width: float | None = _declare_width("standardised net benefit")
    log_axes: bool = _declare(
        False, FIGURES, None, "Draw the calibration plots on log scales, for a rare outcome."
    )


@dataclass(frozen=True, kw_only=True)
class GateSettings:
    """The conditions that decide the verdict."""

    gate: tuple[str, ...] = _declare(
        (),
        GATES,
        "EXPR",
        "A condition that sets the exit code, such as 'slope>=0.8'. It adds to the config's gates. "
        "Repeatable.",
    )
    replace_gates: bool = _declare(
        False, GATES, None, "Discard the config's gates, and judge only those of --gate."
    )
    gate_on: Literal["interval", "estimate"] = _declare(
        "interval", GATES, None, "Judge gates on the whole interval, or on the estimate alone."
    )
    junit: str | None = _declare(None, GATES, "FILE", "Write the gates as JUnit XML.")


@dataclass(frozen=True, kw_only=True)
class UpdateSettings(EstimationSettings):
    """How an update is fitted and evaluated."""

    method: Method = _declare(
        "logistic",
        UPDATE,
        "METHOD",
        "How to repair the risks: intercept corrects their average, and logistic also their "
        "spread. beta, spline and isotonic follow a curve, revision adds covariates, "
        "multicalibration adds the errors that a search finds, temperature and matrix are "
        "for classes, cox is for survival, and auto "
        "picks the simplest that the data support.",
    )
    test: str | None = _declare(
        None, UPDATE, "FILE", "New data to evaluate the update on. Default: cross-validation."
    )
    leave_centre_out: bool = _declare(
        False, UPDATE, None, "Fit the update without each --centre in turn, and assess it there."
    )
    folds: int = _declare(10, UPDATE, "N", "Cross-validation folds.", ge=2, le=100)
    resamples: int = _declare(
        100,
        UPDATE,
        "N",
        "Bootstrap repeats of the whole fitting procedure.",
        ge=20,
        le=limits.RESAMPLES,
    )


@dataclass(frozen=True, kw_only=True)
class AuditSettings(EstimationSettings):
    """Which errors an audit reports."""

    tolerance: float = _declare(
        1.0,
        SEARCH,
        "ODDS_RATIO",
        "Report only errors that are clearly beyond this odds ratio, or its reciprocal.",
        ge=1,
        le=100,
    )
    fail_on_finding: bool = _declare(
        False, SEARCH, None, "Fail if a subgroup or a trend is found: the exit code is 1."
    )


@dataclass(frozen=True, kw_only=True)
class PlanningSettings(EstimationSettings):
    """The assumptions of a sample size calculation."""

    prevalence: float | None = _declare(
        None, PLANNING, "SHARE", "The expected event rate.", ge=1e-6, le=1 - 1e-6
    )
    auc: float | None = _declare(None, PLANNING, "AUC", "The expected AUC.", ge=0.501, le=0.999)
    lp_normal: tuple[float, float] | None = _declare(
        None, PLANNING, "MEAN SD", "The predicted log odds follow this normal distribution."
    )
    risk_beta: tuple[float, float] | None = _declare(
        None, PLANNING, "A B", "The predicted risks follow this beta distribution."
    )
    oe: float = _declare(1.0, PLANNING, "RATIO", "The expected O:E ratio.", ge=0.01, le=100)
    censoring_rate: float | None = _declare(
        None,
        PLANNING,
        "SHARE",
        "The share of patients who will be censored before the horizon.",
        ge=0,
        le=0.99,
    )
    sensitivity: float | None = _declare(
        None, PLANNING, "SHARE", "At the threshold. Default: from the risks.", ge=0, le=1
    )
    specificity: float | None = _declare(
        None, PLANNING, "SHARE", "At the threshold. Default: from the risks.", ge=0, le=1
    )
    n: int | None = _declare(
        None, PLANNING, "N", "A planned sample size: give the precision to expect.", ge=2, le=10**10
    )


@dataclass(frozen=True, kw_only=True)
class MonitoringSettings(EstimationSettings):
    """How periods are formed and alarms are raised."""

    every: Literal["week", "month", "quarter", "year"] | None = _declare(
        None,
        MONITORING,
        None,
        "The period. Default: month, unless the dates are coarser. In recalibrate, it replays the "
        "history to compare update policies.",
    )
    false_alarm: float = _declare(
        0.05,
        MONITORING,
        "SHARE",
        "The chance of any false alarm over the life of the deployment, however often it is run.",
        ge=0.005,
        le=0.5,
    )
    drift_odds: float = _declare(
        1.5, MONITORING, "RATIO", "The change in odds that the charts are tuned to.", ge=1.01, le=10
    )
    reference_until: str | None = _declare(
        None,
        MONITORING,
        "DATE",
        "Look for change from the calibration up to and including this date, month or year.",
    )
    since: str | None = _declare(
        None, MONITORING, "DATE", "Episodes that ended before this date do not set the exit code."
    )
    fail_on_alarm: bool = _declare(
        False, MONITORING, None, "Fail if there is an alarm: the exit code is 1."
    )


@dataclass(frozen=True, kw_only=True)
class OutputSettings:
    """Which files are written, and how they look."""

    axis_range: tuple[float, float] | None = _declare(
        None, FIGURES, "LOW HIGH", "The risks on both axes of the calibration plots."
    )
    net_benefit_range: tuple[float, float] | None = _declare(
        None, FIGURES, "LOW HIGH", "The limits of the decision curve's vertical axis."
    )
    plot_groups: bool = _declare(
        False, FIGURES, None, "Add the risk groups to the calibration plot, with intervals."
    )
    plot_statistics: bool = _declare(
        True, FIGURES, None, "Write the main measures under the calibration plot."
    )
    figure_width: float | None = _declare(
        None, OUTPUT, "MM", "The width of each figure, in millimetres.", ge=40, le=500
    )
    dpi: int = _declare(300, OUTPUT, "N", "The resolution of PNG and TIFF figures.", ge=72, le=1200)
    manuscript: bool = _declare(
        False, OUTPUT, None, "Write manuscript.docx and tables.tex, for a paper."
    )
    output: str | None = _declare(
        None, OUTPUT, "FILE", "The CSV or Parquet file that apply writes. Default: standard output."
    )
    out: str | None = _declare(
        None, OUTPUT, "DIR", "The folder for results. Default: calcheck-results/COMMAND."
    )
    plots: bool = _declare(True, OUTPUT, None, "Write figures and the HTML report.")
    figure_format: tuple[str, ...] = _declare(
        (), OUTPUT, "svg|pdf|tiff", "Write figures in this format as well as PNG. Repeatable."
    )
    details: bool = _declare(False, OUTPUT, None, "Print every table, finding and note.")
    json: bool = _declare(False, OUTPUT, None, "Print result.json and nothing else.")


@dataclass(frozen=True, kw_only=True)
class Settings(
    OutputSettings,
    MonitoringSettings,
    PlanningSettings,
    AuditSettings,
    UpdateSettings,
    GateSettings,
    DataSettings,
):
    """calcheck's configuration."""

    __pydantic_config__: ClassVar[Any] = {
        "extra": "forbid",
        "coerce_numbers_to_str": True,
        "allow_inf_nan": False,
    }

    def to_record(self, command: str) -> dict[str, Any]:
        """Return the settings of `command` that a result stores: no paths, context or output."""
        values = {
            setting.name: getattr(self, setting.name)
            for setting in map(SETTINGS.__getitem__, COMMAND_SETTINGS[command])
            if setting.name not in PATH_SETTINGS
            and setting.metadata["group"] not in {CONTEXT, OUTPUT}
        }
        return {name: _to_recorded_value(name, value) for name, value in values.items()}


def expand_record(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `record` of `Settings.to_record` with a list for every repeatable setting."""
    scalars = {name: record.get(name) for name in _TARGET_SETTINGS}
    return {**record} | {
        name: [] if value is None else [value]
        for name, value in scalars.items()
        if not isinstance(value, list)
    }


def _to_recorded_value(name: str, value: Any) -> Any:
    if name in _TARGET_SETTINGS and len(value) < 2:
        return next(iter(value), None)
    return list(value) if isinstance(value, tuple) else value


SETTINGS: dict[str, Field[Any]] = {
    setting.name: setting
    for setting in sorted(
        fields(Settings), key=lambda item: _SECTIONS.index(item.metadata["group"])
    )
}
PATH_SETTINGS = ("data", "outcomes", "model", "test", "junit", "out", "output")
REPEATABLE_SETTINGS = tuple(name for name, setting in SETTINGS.items() if setting.default == ())


def format_flag(name: str) -> str:
    """Return the command-line flag of the setting `name`."""
    return "--" + name.replace("_", "-")


def get_choices(name: str) -> list[str]:
    """Return the allowed values of the setting `name`, or [] if it is not a choice."""
    parts = [word for part in get_args(SETTINGS[name].type) for word in get_args(part) or [part]]
    return [part for part in parts if isinstance(part, str)]


def list_settings_in(*groups: str) -> list[str]:
    """Return the names of the settings in the help sections `groups`."""
    return [name for name, setting in SETTINGS.items() if setting.metadata["group"] in groups]


PAIR_SETTINGS = ("risk_range", "axis_range", "net_benefit_range", "lp_normal", "risk_beta")
_FILE_OUTPUT_SETTINGS = ["out", "plots", "figure_format", "figure_width", "dpi", "json"]
_ASSESS_SETTINGS = [
    *list_settings_in(DATA, CONTEXT, METHOD, DECISIONS, GATES, WIDTHS, FIGURES),
    *_FILE_OUTPUT_SETTINGS,
    "details",
    "manuscript",
    "describe",
]
COMMAND_SETTINGS = {
    "assess": _ASSESS_SETTINGS,
    "recalibrate": [
        *(name for name in _ASSESS_SETTINGS if name != "rule"),
        *list_settings_in(UPDATE),
        "every",
        "false_alarm",
    ],
    "audit": [
        *(name for name in list_settings_in(DATA, CONTEXT) if name != "guides_treatment"),
        "covariate",
        *list_settings_in(SEARCH),
        "level",
        "threshold",
        "junit",
        *_FILE_OUTPUT_SETTINGS,
        "details",
    ],
    "apply": [
        "data",
        "prediction",
        "scale",
        "missing",
        "where",
        "table",
        "sheet",
        "encoding",
        "decimal",
        "output",
    ],
    "samplesize": [
        *list_settings_in(DATA, PLANNING, WIDTHS),
        "threshold",
        "level",
        *_FILE_OUTPUT_SETTINGS,
    ],
    "monitor": [
        *(
            name
            for name in list_settings_in(DATA, CONTEXT, MONITORING)
            if name != "guides_treatment"
        ),
        "curve",
        "span",
        "knots",
        "risk_groups",
        "level",
        "draws",
        "seed",
        "threshold",
        "by",
        *list_settings_in(GATES),
        *_FILE_OUTPUT_SETTINGS,
        "details",
    ],
    "init": list_settings_in(DATA, CONTEXT),
}
