"""Each target's outcome, predictions and true risk, derived from the columns of the population.

`status` is the highest class, the first label, or the event by the last horizon. `second_status`
is the second label, and chooses between the two lower classes.
"""

import numpy as np
from scipy.special import expit, logit

from tests.combination.population import HORIZON_DAYS

CLASSES = ["mild", "moderate", "severe"]
LABELS = ["status", "second_status"]
EARLY_HORIZON_DAYS = 21
# Events fall equally on the 12 even days from 6 to 28, of which 8 precede the early horizon.
EARLY_EVENT_PROPORTION = 8 / 12
CLASS_LEVELS = ["classes", "ordered_classes"]


def list_column_targets(case):
    """Return the names of the targets of `case` that have a prediction column."""
    if case.targets == "horizons":
        unit = "d" if case.follow_up == "two_dates" else ""
        return [f"{days}{unit}" for days in (EARLY_HORIZON_DAYS, HORIZON_DAYS)]
    return LABELS if case.targets == "labels" else CLASSES


def compute_probabilities(case, table, column):
    """Return a row for each of `list_column_targets`, from the model `column` or `true_risk`."""
    risk = table[column].to_numpy(float)
    if case.targets == "horizons":
        return np.array([EARLY_EVENT_PROPORTION * risk, risk])
    second = table["second_true_risk" if column == "true_risk" else "second_risk"].to_numpy(float)
    if column == "comparator":
        second = expit((logit(second) + logit(risk)) / 2)
    if case.targets == "labels":
        return np.array([risk, np.where(np.isnan(risk), np.nan, second)])
    return np.array([(1 - risk) * (1 - second), (1 - risk) * second, risk])


def select_target_risk(case, name, probabilities, predicted):
    """Return the risk of the target `name` in `probabilities`. `predicted` sets the top class."""
    names = list_column_targets(case)
    if name == "top_class":
        return np.take_along_axis(probabilities, predicted.argmax(axis=0)[None], axis=0)[0]
    if name.startswith(">="):
        return probabilities[names.index(name.removeprefix(">=")) :].sum(axis=0)
    return probabilities[names.index(name)]


def expand_target_columns(table, columns, case):
    """Return `table` and its `columns` to write, with a prediction column for each target."""
    models = [column for column in columns if column in {"risk", "comparator"}]
    expanded = {
        f"{model}_{name}": values
        for model in models
        for name, values in zip(
            list_column_targets(case), compute_probabilities(case, table, model), strict=True
        )
    }
    table, omitted = table.assign(**expanded), {*models, "second_risk"}
    if case.targets in CLASS_LEVELS:
        class_index = np.where(table.status.fillna(0) == 1, 2, table.second_status)
        table["status"] = np.where(table.status.isna(), None, np.array(CLASSES)[class_index])
        omitted.add("second_status")
    return table, [*expanded, *(column for column in columns if column not in omitted)]
