"""The findings and notes on fitting, evaluating and applying an update."""

from collections.abc import Iterator, Sequence

from calcheck.messages.audit import EXCLUSION_LABELS
from calcheck.messages.numbers import format_estimate, format_exact_percent
from calcheck.results.audit import ExcludedColumn
from calcheck.results.input import Input
from calcheck.results.notes import Note
from calcheck.results.recalibrate import Evaluation, ThresholdCrossing
from calcheck.results.recalibrate_targets import TargetEvaluation
from calcheck.stats.recalibration.selection import PARAMETER_PENALTY
from calcheck.stats.recalibration.update import Update
from calcheck.text import format_count, format_list, quote_value

_DESIGN_PHRASES = {
    "cross_validation": "in cross-validation",
    "leave_centre_out": "in held-out centres",
    "test_data": "on the test data",
}
GATED_ON_INTERVAL = Note(
    "gated_on_interval",
    "Gates on the intercept, slope and O:E were judged on their intervals: after "
    "cross-validation, their estimates would pass by construction.",
)
SCORE_AS_LOG_ODDS = Note(
    "before_reads_log_odds",
    "'Before' takes the scores as log odds. If they are points or margins, read 'after' alone: "
    "the comparisons then mean nothing.",
    "warning",
)
TEST_IS_UPDATING_SAMPLE = Note(
    "test_is_updating_sample",
    "The test data hold the same rows that fitted the update, which would flatter it. "
    "They were set aside, and the update was cross-validated instead.",
    "warning",
)
SEPARATE_NUMBERING = Note(
    "separate_numbering",
    "The two samples use the same ids, but the predictions and outcomes under them are unrelated, "
    "so each was taken to number its own patients.",
)
TOO_FEW_REFITS = Note(
    "no_interval",
    "Some measures of the update have no interval: too few bootstrap samples had a fit.",
)
_BY_CONSTRUCTION = Note(
    "by_construction",
    "Cross-validation puts the intercept near 0 by construction, and the slope near 1 if "
    "it was fitted. Read their intervals, which carry the error of the update, and confirm "
    "on new patients.",
)
OPTIMISM_LIMITS = Note(
    "optimism_limits",
    "The bootstrap tests each model partly on rows that trained it, so these values stay "
    "optimistic for boosting, forests, networks and other flexible models. For those, and for "
    "the curve's errors, use the default, design='cross_validation'. The limits are the apparent "
    "ones shifted by the optimism, which is approximate in small samples.",
)


def build_unused_keyword_note(keyword: str, design: str) -> Note:
    """Return the warning that `keyword` has no effect with the internal validation `design`."""
    return Note(
        "unused_keyword",
        f"{keyword}= has no effect with design={design!r}. Leave it out, or change design=.",
        "warning",
    )


def build_shared_patients_note(shared_count: int, test_count: int, *, are_excluded: bool) -> Note:
    """Return the warning that `shared_count` of `test_count` test patients fitted the update."""
    action = (
        "They were left out of the test data"
        if are_excluded
        else "The test data were set aside, and the update was cross-validated instead"
    )
    message = (
        f"{shared_count:,} of the {test_count:,} test patients have an id that is in the updating "
        f"sample too, so they are not new. {action}. If they are other people, give them other ids."
    )
    return Note("test_shares_patients", message, "warning")


def build_failed_folds_note(fold_count: int) -> Note:
    """Return the note that the update could not be fitted in `fold_count` folds."""
    folds = format_count(fold_count, "fold")
    return Note("folds_without_fit", f"The update had no fit in {folds}, which kept their risks.")


def build_missing_input_note(row_count: int) -> Note:
    """Return the note that `row_count` rows lack an input of the update."""
    message = f"No updated risk for {format_count(row_count, 'row')} with a missing input."
    return Note("missing_input", message)


def build_unseen_extremes_note(row_count: int) -> Note:
    """Return the note that `row_count` rows have a risk of 0 or 1, unlike any updating row."""
    message = (
        "The updating sample had no risk of exactly 0 or 1, so "
        f"{format_count(row_count, 'such row')} took the most extreme risk that the update allows."
    )
    return Note("unseen_0_or_1", message)


def iter_update_findings(
    update: Update, evaluation: Evaluation, *, is_auto_selected: bool
) -> Iterator[Note]:
    """Yield the findings of `update` and its `evaluation`, and why it `is_auto_selected`."""
    if is_auto_selected:
        yield _build_selection_finding(update)
    yield _build_evaluation_finding(update, evaluation)
    for crossing in evaluation.crossings:
        yield _build_crossing_finding(crossing, evaluation.input)
    if evaluation.design != "test_data" and update.changes_risks:
        yield _BY_CONSTRUCTION


def iter_target_update_findings(
    evaluation: TargetEvaluation, *, changes_risks: bool
) -> Iterator[Note]:
    """Yield the findings of the `evaluation` of an update that `changes_risks`, or does not."""
    changes = evaluation.joint_comparisons[0].metrics
    name, change = "log loss", changes.log_loss
    # The sentence quotes a score that supports the verdict.
    if change.estimate is None or (changes.brier.compare_to(0) and not change.compare_to(0)):
        name, change = "the Brier score", changes.brier
    if changes.integrated_brier.estimate is not None:
        name, change = "the integrated Brier score", changes.integrated_brier
    clause = f"{name} changed by {format_estimate(change, 4)}"
    yield _describe_verdict(evaluation, clause, "the predictions", changes_risks=changes_risks)
    for name, crossings in evaluation.crossings.items():
        for crossing in crossings:
            yield _build_crossing_finding(crossing, evaluation.input, f" for {quote_value(name)}")
    if evaluation.design == "cross_validation" and changes_risks:
        yield _BY_CONSTRUCTION


def _build_crossing_finding(crossing: ThresholdCrossing, source: Input, target: str = "") -> Note:
    opening = "Among the untreated rows alone, at" if source.treated else "At"
    return Note(
        "crossing",
        f"{opening} {format_exact_percent(crossing.threshold)}{target}, "
        f"{format_count(crossing.newly_treated, 'row')} would be newly treated and "
        f"{crossing.no_longer_treated:,} no longer.",
    )


def build_search_finding(update: Update, term_count: int, column_count: int) -> Note:
    """Return how a search of `column_count` columns led to `update`, with `term_count` terms."""
    subject = f"A search of the predicted risk and {format_count(column_count, 'column')}"
    if term_count:
        message = (
            f"{subject} added {format_count(term_count, 'term')} to the overall update. The "
            "terms' intervals allow for the search, and are wider than those of a planned model."
        )
    else:
        result = f"the update is {update.method}" if update.changes_risks else "there is no update"
        message = (
            f"{subject} found no term that the data support, so {result}. That does not confirm "
            "calibration."
        )
    return Note("multicalibration_search", message)


def iter_excluded_column_notes(excluded: Sequence[ExcludedColumn]) -> Iterator[Note]:
    """Yield one note that names the `excluded` columns by reason, if there are any."""
    parts = [
        f"{format_list(names, max_count=len(names))} ({label})"
        for reason, label in EXCLUSION_LABELS.items()
        if (names := [quote_value(item.column) for item in excluded if item.reason == reason])
    ]
    if parts:
        yield Note("columns_left_out", f"Left out of the search: {'; '.join(parts)}.")


def _build_selection_finding(update: Update) -> Note:
    rule = f"gains more than {PARAMETER_PENALTY} in deviance for each added parameter"
    simplest = f"The {update.method} update is the simplest that the data support"
    if update.changes_risks:
        return Note("auto_choice", f"{simplest}: no richer one {rule}.")
    message = f"The data support no update: none {rule}. That does not confirm calibration."
    return Note("auto_choice", message)


def _build_evaluation_finding(update: Update, evaluation: Evaluation) -> Note:
    difference = evaluation.difference
    changes = (
        "the Brier score (the mean squared error of the risks) changed by "
        f"{format_estimate(difference.brier, 4)} and log loss by "
        f"{format_estimate(difference.log_loss, 4)}, where lower is better"
    )
    are_both_worse = min(difference.brier.estimate or 0, difference.log_loss.estimate or 0) > 0
    worse_score = "the Brier score" if difference.brier.compare_to(0) > 0 else "log loss"
    worsened = "the predictions" if are_both_worse else worse_score
    return _describe_verdict(evaluation, changes, worsened, changes_risks=update.changes_risks)


def _describe_verdict(
    evaluation: Evaluation | TargetEvaluation, changes: str, worsened: str, *, changes_risks: bool
) -> Note:
    design = _DESIGN_PHRASES[evaluation.design]
    subject = "The update" if changes_risks else "Updating by that rule"
    sentence = {
        "better": f"{subject} helps {design}: {changes}.",
        "unclear": f"The data do not show that {subject.lower()} helps {design}: {changes}.",
        "worse": f"{subject} does not help, as it made {worsened} worse {design}: {changes}.",
        "unchanged": f"The predictions were left as they were {design}.",
    }[evaluation.verdict]
    return Note(f"update_{evaluation.verdict}", sentence)
