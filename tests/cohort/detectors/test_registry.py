"""Every detector takes its candidates from `Evidence.list_candidate_names`."""

import numpy as np
import pytest

from calcheck.cohort.arguments import read_cohort_from_arguments
from calcheck.cohort.detectors.base import Evidence
from calcheck.errors import CalcheckError
from tests.support import simulate

OUTCOME, RISK = simulate(120)
ROWS = np.arange(120)


@pytest.mark.parametrize(
    ("name", "columns", "settings"),
    [
        (".imp", {".imp": np.ones(120)}, {}),
        ("_1_p", {"p": [None, *RISK[1:]], "_1_p": RISK, "_2_p": RISK}, {}),
        ("id", {"id": ROWS % 15}, {}),
        ("freq", {"freq": 1 + ROWS % 3}, {"weight": "freq"}),
        ("predicted_label", {"p": 0.5 + RISK / 2, "predicted_label": ROWS % 2}, {}),
        ("futime", {"futime": ROWS / 7}, {}),
    ],
)
def test_a_column_that_is_no_candidate_triggers_no_detector(name, columns, settings, monkeypatch):
    data = {"y": OUTCOME, "p": RISK} | columns
    with pytest.raises(CalcheckError, match=name):
        read_cohort_from_arguments("assess", data, settings)
    list_names = Evidence.list_candidate_names
    monkeypatch.setattr(
        Evidence,
        "list_candidate_names",
        lambda *args: ["" if other == name else other for other in list_names(*args)],
    )
    assert read_cohort_from_arguments("assess", data, settings)[0].input.rows_read == 120
