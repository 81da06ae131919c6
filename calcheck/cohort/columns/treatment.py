"""Reading which rows were treated, and the notes on an analysis of the untreated rows."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from calcheck.cohort.columns.prediction import Prediction
from calcheck.cohort.columns.rules import match_result
from calcheck.cohort.ledger import MasksByReason
from calcheck.readers.table import Column
from calcheck.results.notes import Note
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Mask
from calcheck.stats.design import count_selected_rows
from calcheck.text import format_count, quote_value

_MIN_UNCOVERED_COUNT = 10  # Under random treatment, a few treated rows are the most extreme.


def read_treatment_masks(columns: Sequence[Column]) -> MasksByReason:
    """Return the treated rows and those of unknown status in `columns`, which has at most one."""
    if not columns:
        return {}
    (column,) = columns
    is_missing = column.cells.is_missing
    is_treated, is_untreated = (match_result(column.cells, result) for result in (True, False))
    if (is_invalid := ~(is_treated | is_untreated | is_missing)).any():
        raise column.build_error(
            f"({format_setting('treated')}) has {column.format_examples(is_invalid)}, but it takes "
            "1/0, true/false or yes/no. Recode it, with 1 where an intervention may have changed "
            f"the outcome. Declare a missing-value code with {format_setting('missing')}."
        )
    if not is_untreated.any():
        raise column.build_error(
            f"({format_setting('treated')}) marks no row as untreated. Write 0 for those rows, as "
            "an empty cell is an unknown status."
        )
    return {"treated": [is_treated], "missing_treatment": [is_missing]}


def build_assumption_note(column_name: str) -> Note:
    """Return the assumption under which the untreated rows of `column_name` show calibration."""
    return Note(
        "untreated_only",
        f"Outcomes are compared with risks only in the rows that {quote_value(column_name)} marks "
        "as untreated. This assumes that the model predicts the risk without treatment, and that, "
        "at a given predicted risk, who is treated says nothing more about that risk (conditional "
        "exchangeability; Feng et al. 2024). The data cannot check this: if staff also treat those "
        "who look sicker than their score, the risks will seem too high. AUC, net benefit and "
        "counts at a threshold describe the untreated alone.",
    )


def iter_coverage_notes(
    prediction: Prediction, is_used: Mask, is_treated: Mask, count: Floats | None
) -> Iterator[Note]:
    """Yield a note for each end of `prediction` that has `is_treated` rows but none `is_used`.

    `count` is the number of patients in each row. The bounds are rounded outwards.
    """
    risk = prediction.risk
    if np.isnan(used := risk[is_used]).all():
        return
    upper = _round_outwards(float(np.nanmax(used)), is_upper=True)
    lower = _round_outwards(float(np.nanmin(used)), is_upper=False)
    for side, bound, mask in [("above", upper, risk > upper), ("below", lower, risk < lower)]:
        if (row_count := count_selected_rows(mask & is_treated, count)) >= _MIN_UNCOVERED_COUNT:
            yield Note(
                "no_untreated_rows",
                f"No untreated row has {quote_value(prediction.name)} {side} {100 * bound:.3g}%, "
                f"where there are {format_count(row_count, 'treated row')}. Calibration is unknown "
                "there, and an update of those risks is an extrapolation.",
                "warning",
            )


def _round_outwards(risk: float, *, is_upper: bool) -> float:
    """Round `risk` to two significant digits, upwards if `is_upper` and otherwise downwards."""
    if risk <= 0:
        return 0
    scale = 10.0 ** (1 - math.floor(math.log10(max(risk, 1e-12))))
    return (math.ceil if is_upper else math.floor)(round(risk * scale, 9)) / scale
