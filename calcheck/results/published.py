"""A published model, as results and stored updates record it."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class PublishedModel:
    """A model file's content. A logistic model has `intercept`; a Cox model, `baseline_survival`.

    `terms` maps each term as written to its coefficient. `levels` and `ranges` hold the values
    that the file allows in a column. `horizon` is the time that the risks refer to: a number in the
    unit of the follow-up column, or a duration such as `5 years`. For several horizons,
    `baseline_survival` maps each, written likewise, to its value.
    """

    __pydantic_config__ = {"extra": "forbid", "allow_inf_nan": False}  # noqa: RUF012

    name: str
    sha256: str
    intercept: float | None = None
    baseline_survival: float | dict[str, float] | None = None
    mean_score: float | None = None
    horizon: float | str | None = None
    terms: dict[str, float]
    levels: dict[str, list[str]] = field(default_factory=dict)
    ranges: dict[str, list[float]] = field(default_factory=dict)
