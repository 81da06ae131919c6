"""The jobs that are timed. A name in braces stands for a simulated file of that shape."""

from typing import NamedTuple

MILLION = 1_000_000
MODEL = 'intercept: -4\nterms:\n  age: 0.03\n  (age - 65)^2: 0.0002\n  sex == "M": 0.3\n'


class Job(NamedTuple):
    """A command's arguments or a Python expression, its largest input, and any goal in seconds."""

    name: str
    text: str
    row_count: int = MILLION
    goal: float | None = None
    min_row_count: int = 1000


class Ratio(NamedTuple):
    """A command's arguments, those of a reference, and the goal for the ratio of their times.

    The reference has `row_count` rows too, unless it has a `reference_row_count`.
    """

    name: str
    text: str
    reference: str
    goal: float
    row_count: int = MILLION
    reference_row_count: int | None = None


THRESHOLDS = "--threshold 0.1 --threshold 0.2 --threshold 0.3"
TEN_MODELS = "--prediction prediction" + "".join(f" --prediction rival{i}" for i in range(1, 10))
CENSORED = "--follow-up follow_up --at 1.5"
HORIZONS = "--follow-up follow_up --at 0.5 --at 1 --at 1.5" + "".join(
    f" --prediction {name}" for name in ("early", "middle", "prediction")
)
REVISION = "--method revision --covariate age --covariate"
EARLY_WARNING = (
    "assess {hourly} --outcomes {events} --join stay --time scored --event-time onset --within 12h"
)
PLAIN, AGED, ALERTS = "assess {plain}", "assess {aged}", "--threshold 0.5 --snooze 8h"
RATIOS = [
    Ratio("A filter that keeps every row", f"{AGED} --where age>=18", AGED, 1.2, 10 * MILLION),
    Ratio("A filter that keeps half", f"{AGED} --where age>=65", AGED, 1.2, 10 * MILLION),
    Ratio("Hourly scores with an event table", EARLY_WARNING, PLAIN, 3, 10 * MILLION),
    Ratio("With alerts too", f"{EARLY_WARNING} {ALERTS}", PLAIN, 3, 10 * MILLION),
    Ratio("Five classes", "assess {classes5}", PLAIN, 4),
    Ratio("100 classes", "assess {classes100}", PLAIN, 8, 50_000, MILLION),
    Ratio("`audit`, 20 covariates", "audit {covariates20}", PLAIN, 2, 100_000),
    Ratio("`audit`, 30 covariates", "audit {covariates30}", PLAIN, 4),
]
COMMANDS = [
    Job("`--help`", "--help", 0, 0.25),
    Job("`assess --json --no-plots`", "assess {plain} --json --no-plots", 1000, 0.6),
    Job("`assess`", "assess {plain}"),
    Job("Risks with two decimals", "assess {tied}"),
    Job("A rare outcome", "assess {rare}"),
    Job("Five rows a patient", "assess {repeated}"),
    Job("Decimal commas", "assess {commas}"),
    Job("Parquet", "assess {parquet}"),
    Job("A directory of Parquet parts", "assess {directory}"),
    Job("JSON Lines", "assess {jsonl}"),
    Job("Probability vectors", "assess {vectors}"),
    Job("Outcomes in a second file", "assess {scores} --outcomes {outcomes} --join visit"),
    Job("202 columns", "assess {wide}", 200_000),
    Job("Censoring", f"assess {{censored}} {CENSORED}", goal=3),
    Job("Three horizons", f"assess {{horizons}} {HORIZONS}"),
    Job("Competing risks", f"assess {{competing}} {CENSORED} --event 1 --competing 2"),
    Job("50 imputations", "assess {imputed}", goal=4, min_row_count=10_000),
    Job("A table of counts", "assess {counted} --count patients"),
    Job("A known prevalence", "assess {plain} --population-prevalence 0.05"),
    Job("A published model", "assess {study} --model model.yaml"),
    Job("Loess", "assess {plain} --curve loess"),
    Job("Weights and a spline", "assess {study} --curve spline --weight age --sampling-weights"),
    Job("A rule, and gates", f"assess {{study}} --rule flagged {THRESHOLDS} --gate auc>0.5"),
    Job("Crossed subgroups", "assess {study} --by ward+sex"),
    Job("200 centres", "assess {sites} --centre site", 100_000),
    Job(
        "2 models in 20 wards",
        f"assess {{study}} --by ward --prediction prediction --prediction rival {THRESHOLDS}",
        goal=8,
    ),
    Job("10 models in 200 sites", f"assess {{sites}} --by site {TEN_MODELS}", 100_000, 12),
    Job("`recalibrate`", "recalibrate {plain}", goal=6),
    *[
        Job(f"`--method {method}`", f"recalibrate {{study}} --method {method}", 100_000, 10)
        for method in ("beta", "spline", "isotonic", "auto")
    ],
    Job("Revision by age and 20 wards", f"recalibrate {{study}} {REVISION} ward", 200_000, 3),
    Job(
        "Revision by age and 200 sites", f"recalibrate {{sites}} {REVISION} site", 10_000, 3, 10_000
    ),
    Job("`recalibrate` of five classes", "recalibrate {classes5}", 100_000),
    Job("A Cox update", f"recalibrate {{horizons}} {HORIZONS} --method cox", 100_000),
    Job("Multicalibration", "recalibrate {covariates20} --method multicalibration", 100_000),
    Job("`recalibrate` with censoring", f"recalibrate {{censored}} {CENSORED}", 100_000),
    Job("`apply`", "apply fit/recalibrator.json {plain} --output new.csv", 10 * MILLION, 15),
    Job("`export`", "export fit/recalibrator.json --to sql", 0),
    Job("`samplesize`", "samplesize --prevalence 0.1 --auc 0.8", 0, 1.5),
    Job("`monitor`, 60 months", "monitor {study} --time admitted", goal=8),
    Job("`monitor`, 20 wards", "monitor {study} --time admitted --by ward", goal=6),
    Job("`init`, 202 columns", "init {wide}", 200_000),
]
CALLS = [
    Job("`assess`", "assess(y, p)"),
    Job("Five rows a patient", "assess(y, p, id=row // 5)"),
    Job("Censoring", "assess(y, p, follow_up=0.2 + 2 * noise, at=1.5)"),
    Job("10 imputations", "assess(np.tile(y[tenth], 10), p, imputation=1 + row * 10 // len(row))"),
    Job("A table of counts", "assess(y, p, count=1 + row % 9)"),
    Job("A known prevalence", "assess(y, p, population_prevalence=0.05)"),
    Job("20 centres", "assess(y, p, centre=row % 20)"),
    Job("2 models in 20 wards", "assess(y, {'a': p, 'b': p**1.1}, by=row % 20, threshold=0.1)"),
    Job("`audit`", "audit(data={'outcome': y, 'risk': p, 'age': 40 + row % 50, 'ward': row % 7})"),
    Job("`recalibrate`", "recalibrate(y, p)"),
    Job("Revision", "recalibrate(y, p, method='revision', covariate={'age': 40 + row % 50})"),
    Job("`apply`", "apply('fit/recalibrator.json', p)"),
    Job("`monitor`", "monitor(y, p, time=day)"),
    Job("`validate_internally`", "validate_internally(fixed_model, p[:, None], y)", 100_000),
]
