"""One run of the command, and access to the parts of its result."""

import json
import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, logit

from tests.combination.dataset import PATIENT_COUNT, Dataset, list_columns, write_dataset
from tests.combination.factors import Case, format_case
from tests.combination.settings import build_arguments, build_settings


@dataclass
class Execution:
    """A run of `arguments` that reads `columns` of `dataset`. `run` is the fixture of that name."""

    case: Case
    dataset: Dataset
    settings: dict
    columns: list
    arguments: list
    run: object

    def __post_init__(self):
        self._predictions, self._distributions = {}, {}
        self.process = self.run(*self.arguments, catch_exceptions=False)
        assert self.process.exit_code in {0, 1, 3}, f"{self.arguments}\n{self.process.output}"
        self.output_directory = Path("calcheck-results", self.case.command)
        self.result = json.loads(self.read_output("result.json"))

    def read_output(self, name):
        """Return the text of the output file `name`."""
        return (self.output_directory / name).read_text(encoding="utf-8")

    @cached_property
    def target(self):
        return self.dataset.get_target(self.columns)

    @cached_property
    def used_rows(self):
        return self.dataset.get_used_rows(self.columns)

    @property
    def assessments(self):
        """The assessment of all rows for each model, by the model's name."""
        match self.case.command:
            case "assess":
                return {model["name"]: model for model in self.result["models"]}
            case "recalibrate":
                return {name: self.result["evaluation"][name] for name in ["before", "after"]}
            case "monitor":
                return {"risk": self.result["overall"]}
        return {}

    def list_cells(self, model_name):
        """Return (labels, assessment) for all rows, each subgroup and each period of a model."""
        parents = [({}, self.assessments[model_name])]
        parents += [({"period": part["period"]}, part) for part in self.result.get("periods", [])]
        return parents + [
            (labels | {subgroup["column"]: subgroup["level"]}, subgroup)
            for labels, parent in parents
            for subgroup in parent["subgroups"]
        ]

    def get_distribution(self, model_name, labels=None):
        """Return the `TrueDistribution` of the model `model_name` among patients with `labels`."""
        key = (model_name, *(labels or {}).items())
        if model_name not in self._predictions:
            self._predictions[model_name] = self.predict_population(model_name)
        if key not in self._distributions:
            population, prediction = self._predictions[model_name]
            self._distributions[key] = population.get_distribution(prediction, labels)
        return self._distributions[key]

    def predict_population(self, model_name):
        """Return the `TargetPopulation` of the model `model_name`, and its predictions there."""
        return self.target, self.predict_risks(model_name, self.target.patients)

    def predict_risks(self, model_name, table):
        """Return the predictions of the model `model_name` for the rows of `table`."""
        if model_name not in {"before", "after"}:
            return table[model_name].to_numpy()
        risk = table[self.settings["prediction"][0]].to_numpy()
        if model_name == "before":
            return risk
        parameters = self.result["parameters"]
        log_odds = parameters.get("a", 0) + parameters.get("b", 1) * logit(risk)
        terms = self.result["recalibrator"]["terms"]
        for term, coefficient in zip(terms, parameters.get("terms", []), strict=True):
            log_odds = log_odds + coefficient * self.evaluate_expression(term, table)
        return expit(log_odds)

    def evaluate_expression(self, expression, table):
        """Return a subgroup's condition or an update's term for `table`, as pandas reads it."""
        table = table.assign(log_odds=logit(table.risk))
        expression = expression.replace(".log_odds", "log_odds")
        if self.case.scale == "survival":
            table = table.assign(risk=(1 - table.risk).round(6))
        expression = re.sub(r"missing\((\w+)\)", r"\1.isna()", expression)
        return table.eval(expression, engine="python").to_numpy()

    def match_rows(self, labels):
        """Return the mask of the used rows that have `labels`."""
        rows, mask = self.used_rows, np.ones(len(self.used_rows), bool)
        for column, label in labels.items():
            if column == "period":
                quarter = (rows.date.str[5:7].astype(int) + 2) // 3
                mask &= (rows.date.str[:4] + "-Q" + quarter.astype(str) == label).to_numpy()
            else:
                is_missing = "missing" in label
                mask &= (rows[column].isna() if is_missing else rows[column] == label).to_numpy()
        return mask


def parametrize_cases(names, quick, slow):
    """Parametrize over the tuples `quick` and, marked as slow, `slow`. Each starts with a case."""
    parameters = [
        pytest.param(*values, id=format_case(values[0]), marks=marks)
        for group, marks in [(quick, []), (slow, [pytest.mark.slow])]
        for values in group
    ]
    return pytest.mark.parametrize(names, parameters)


def execute_case(case, run_cli, results_directory, patient_count=PATIENT_COUNT):
    """Return the `Execution` of `case`, and copy its result.json to `results_directory`."""
    dataset = write_dataset(case, patient_count)
    settings = build_settings(case, dataset)
    arguments = build_arguments(case, settings)
    print("calcheck", *arguments)
    execution = Execution(case, dataset, settings, list_columns(case), arguments, run_cli)

    results_directory.mkdir(exist_ok=True)
    result_path = results_directory / f"{format_case(case)}.json"
    shutil.copy(execution.output_directory / "result.json", result_path)
    return execution


def assert_refused(case, expected, run_refused):
    """Check that `case` is refused with a message that matches the `Refusal` `expected`."""
    dataset = write_dataset(case, patient_count=300)
    command, *arguments = build_arguments(case, build_settings(case, dataset))
    message = " ".join(run_refused(*arguments, command=command).split())
    for pattern in expected.patterns:
        assert re.search(pattern, message), message
