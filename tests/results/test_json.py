"""Serialisation of result.json."""

import json
from dataclasses import asdict
from math import nan

import pytest

from calcheck.results.notes import Note
from calcheck.results.serialisation import serialise_json
from calcheck.stats.estimate import Estimate


def test_values_round_trip_and_an_estimate_takes_one_line():
    value, note = Estimate(0.1 + 0.2, None, 1e-300), Note("code", 'a "b",\n é')
    model = {"metrics": {"auc": value}, "points": [0.5, 1], "none": [], "notes": [note]}
    text = serialise_json({"models": [model], 'a "key"': {}, "zero": 0})
    expected = model | {"metrics": {"auc": asdict(value)}, "notes": [asdict(note)]}
    assert json.loads(text) == {"models": [expected], 'a "key"': {}, "zero": 0}
    assert '    "auc": {"estimate":0.30000000000000004,"lower":null,"upper":1e-300}\n' in text
    assert '   "points": [0.5,1],\n' in text


@pytest.mark.parametrize("value", [{"x": nan}, [[[[[Estimate(nan)]]]]]])
def test_nan_is_rejected_at_any_depth(value):
    with pytest.raises(ValueError, match="not JSON compliant"):
        serialise_json(value)
