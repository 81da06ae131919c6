"""The description of a result's input, with its row counts."""

from dataclasses import dataclass, field

from calcheck.results.published import PublishedModel

MAX_DROPPED_PROPORTION = 0.01
"""If a larger proportion of rows or events is dropped, the rest may be unrepresentative."""


@dataclass(frozen=True, kw_only=True)
class MissingPredictionCounts:
    """Rows that lack a prediction and nothing else, and their proportion of otherwise usable rows.

    `events` is null without outcomes, or where so few rows would disclose a patient's outcome.
    """

    rows: int
    events: int | None
    row_share: float
    event_share: float | None


@dataclass(frozen=True, kw_only=True)
class MissingPredictions:
    """The rows without a prediction from each model, and from `any_model`: all are dropped."""

    models: dict[str, MissingPredictionCounts]
    any_model: MissingPredictionCounts
    is_large: bool


@dataclass(frozen=True, kw_only=True)
class Join:
    """The table that gave the outcomes, and the rows of each table that found no match."""

    name: str
    sha256: str | None
    rows_read: int
    unmatched_predictions: int
    unmatched_outcomes: int


@dataclass(frozen=True, kw_only=True)
class Input:
    """What was read. Each row is used, dropped, or excluded by the user's own settings.

    Outcomes that no prediction matched count as read and dropped. A row that lacks two things
    counts under both reasons in `dropped`. `has_material_loss` says that the dropped rows hold
    over 1% of the rows, events or sampling weight.

    In a table of counts, every number of rows is a number of patients. `where` holds the
    filter's conditions, without the values of identifiers, and `read_as` is one line on the role
    of each column.
    """

    name: str
    sha256: str | None
    rows_read: int
    rows_used: int
    rows_dropped: int
    dropped: dict[str, int]
    rows_excluded: int = 0
    excluded: dict[str, int] = field(default_factory=dict)
    has_material_loss: bool = False
    without_prediction: MissingPredictions | None = None
    outcome: str | None
    event: str | None
    id: str | None
    weight: str | None
    strata: str | None = None
    psu: str | None = None
    total: str | None = None
    population_prevalence: float | None = None
    follow_up: str | None = None
    model: PublishedModel | None = None
    models: list[PublishedModel] = field(default_factory=list)  # Only for several model files.
    imputation: str | None = None
    imputations: int | None = None
    join: Join | None = None
    predictions: list[str] = field(default_factory=list)
    scale: str | None = None
    model_column: str | None = None
    treated: str | None = None
    where: list[str] = field(default_factory=list)
    read_as: str | None = None
