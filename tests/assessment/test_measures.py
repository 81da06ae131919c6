"""Processing a large sample in blocks and in two threads changes no result."""

import json

import numpy as np
import pytest

import calcheck
from calcheck.assessment import single_sample
from calcheck.stats import numerics, prediction_table

ROW_COUNT = 700


def split_floats_from_json(result):
    numbers = []
    structure = json.loads(result.to_json(), parse_float=lambda text: numbers.append(float(text)))
    return numbers, structure


def build_arguments(design):
    rng = np.random.default_rng(5)
    risk = rng.beta(2, 5, ROW_COUNT)
    arguments = {"outcome": rng.random(ROW_COUNT) < risk**0.8, "prediction": risk}
    return (
        arguments
        | {
            "plain": {},
            "tied": {"prediction": risk.round(3)},
            "weighted": {"weight": rng.uniform(1, 4, ROW_COUNT), "id": np.arange(ROW_COUNT) // 2},
            "censored": {"follow_up": rng.uniform(0, 3, ROW_COUNT), "at": 2},
            "separated": {"outcome": risk > 0.4},
        }[design]
    )


@pytest.mark.parametrize("design", ["plain", "tied", "weighted", "censored", "separated"])
def test_blocks_and_threads_change_nothing(design, monkeypatch):
    expected = split_floats_from_json(
        calcheck.assess(**build_arguments(design), threshold=0.3, draws=100)
    )
    for module in (numerics, prediction_table):
        monkeypatch.setattr(module, "BLOCK_SIZE", 97)
    monkeypatch.setattr(single_sample, "MIN_PARALLEL_SIZE", 0)
    numbers, structure = split_floats_from_json(
        calcheck.assess(**build_arguments(design), threshold=0.3, draws=100)
    )
    assert structure == expected[1]
    assert numbers == pytest.approx(expected[0], rel=1e-7, abs=1e-9)
