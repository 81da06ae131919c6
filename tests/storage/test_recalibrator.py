"""Reading a recalibrator file."""

import json
from pathlib import Path

import pytest

import calcheck
from tests.support import CLEAN, FLCHAIN

STORED = Path("fit/recalibrator.json")


def fit_recalibrator(**settings):
    calcheck.recalibrate(data=FLCHAIN, out="fit", plots=False, resamples=20, **settings)


@pytest.mark.parametrize(
    ("change", "hint"),
    [
        ({"schema_version": 5}, "newer"),
        ({"schema_version": None}, "damaged"),
        ({"method": "magic"}, "damaged"),
        ({"parameters": {"a": 1.0}}, "do not fit"),
        ({"parameters": {"a": 1.0, "b": -1.0}}, "do not fit"),
        ({"parameters": {"a": float("nan"), "b": 1.0}}, "damaged"),
        ({"method": "isotonic", "parameters": {"cuts": [0.0], "risks": [0.0, 0.5]}}, "do not fit"),
    ],
)
def test_a_damaged_or_newer_recalibrator_is_refused(change, hint, run_refused):
    fit_recalibrator()
    STORED.write_text(json.dumps(json.loads(STORED.read_text()) | change))
    assert hint in run_refused(STORED, CLEAN, command="apply")
