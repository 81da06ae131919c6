"""Several models on the same rows."""

import numpy as np
import pytest

import calcheck
from tests.support import FLCHAIN, load_columns

DATA = load_columns("flchain")
OUTCOME, RISK = DATA["outcome"], DATA["prediction"]


def test_models_are_compared_on_the_same_rows():
    other = np.where(np.arange(len(OUTCOME)) < 50, np.nan, DATA["prediction_b"])
    result = calcheck.assess(OUTCOME, {"new": RISK, "old": other}, threshold=0.1)
    (new, old), (difference,) = result.models, result.comparisons
    assert new.n == old.n == len(OUTCOME) - 50
    pairs = [
        (getattr(difference, key), getattr(new.metrics, key), getattr(old.metrics, key))
        for key in ("auc", "brier", "ici")
    ]
    pairs.append(
        (difference.net_benefit[0].difference, new.net_benefit[0].model, old.net_benefit[0].model)
    )
    for paired, first, second in pairs:
        assert paired.estimate == pytest.approx(first.estimate - second.estimate)
        assert paired.upper - paired.lower < first.upper - first.lower


def test_a_note_common_to_both_models_appears_once(run_json):
    models = ["--prediction", "prediction", "--prediction", "prediction_b"]
    notes = run_json(FLCHAIN, *models, "--by", "sample_year")["notes"]
    (message,) = [note["message"] for note in notes if "same outcome" in note["message"]]
    assert message.startswith("Models 'prediction' and 'prediction_b': In sample_year '2002'")
