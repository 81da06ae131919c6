"""One target of a run, in the form that the checks of a single target read."""

from functools import cached_property

import numpy as np
from scipy.special import softmax

from tests.combination.execution import Execution
from tests.combination.targets import compute_probabilities, select_target_risk
from tests.combination.truth import TargetPopulation


def get_target_assessments(result):
    """Return the part of `result` that holds `targets` and `joint`."""
    return result.get("evaluation", result)


class TargetExecution(Execution):
    """The entry `part` of `targets`, in the result of the finished run `execution`."""

    def __init__(self, execution, part):
        shared = ["case", "dataset", "settings", "columns", "process", "output_directory"]
        vars(self).update({key: getattr(execution, key) for key in shared})
        self._predictions, self._distributions = {}, {}
        self.name, self.part, self.whole_result = part["name"], part, execution.result
        if self.name == "second_status":  # A row that lacks only the first label counts here.
            self.columns = [column for column in self.columns if column != "status"]
        source = part.get("input") or execution.result["input"]
        self.result = part | {"input": source}
        self.patients = self.dataset.get_target(self.columns).patients

    @cached_property
    def target(self):
        return self.predict_population("risk")[0]

    @property
    def assessments(self):
        if self.case.command == "monitor":
            return {"risk": self.part["overall"]}
        return {model["name"]: model for model in self.part["models"]}

    def predict_risks(self, model_name, table):
        predicted = predict_probabilities(self.case, self.whole_result, model_name, table)
        return select_target_risk(self.case, self.name, predicted, predicted)

    def predict_population(self, model_name):
        """The outcome of the top class depends on `model_name`."""
        predicted = predict_probabilities(self.case, self.whole_result, model_name, self.patients)
        true = compute_probabilities(self.case, self.patients, "true_risk")
        true_risk = select_target_risk(self.case, self.name, true, predicted)
        prediction = select_target_risk(self.case, self.name, predicted, predicted)
        return TargetPopulation(self.patients, true_risk=true_risk), prediction


def predict_probabilities(case, result, model_name, table):
    """Return a row of predictions of `model_name` for each class, label or horizon of `case`."""
    column = "comparator" if model_name == "comparator" else "risk"
    old = compute_probabilities(case, table, column)
    if model_name != "after" or result["method"] == "none":
        return old
    parameters = {key: np.array(value) for key, value in result["parameters"].items()}
    if result["method"] == "cox":
        score = parameters["b"] * (np.log(-np.log1p(-old[-1])) - parameters["mean_score"])
        return 1 - parameters["baseline_survival"][:, None] ** np.exp(score)
    logarithms = np.maximum(np.log(old), result["recalibrator"]["floor"])
    if result["method"] == "temperature":
        return softmax(logarithms / parameters["temperature"], axis=0)
    if result["method"] == "matrix":
        weights = parameters["w"].reshape(len(old), len(old))
        return softmax(parameters["a"][:, None] + weights @ logarithms, axis=0)
    slopes = parameters.get("b", np.ones(len(old) - 1))
    log_odds = parameters["a"][:, None] + slopes[:, None] * (logarithms[1:] - logarithms[0])
    return softmax(np.r_[np.zeros((1, len(table))), log_odds], axis=0)
