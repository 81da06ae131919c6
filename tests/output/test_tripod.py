"""The map from a manuscript to the items of TRIPOD+AI."""

import pytest

import calcheck
from calcheck.output.manuscript.content import build_manuscript
from calcheck.output.manuscript.tripod import build_tripod_table
from tests.support import CLEAN

# The last letter of each divided item in table 2 of Collins et al. 2024.
LAST_LETTERS = {3: "c", 5: "b", 6: "c", 8: "c", 9: "c", 12: "g", 18: "f", 20: "c", 23: "b", 27: "c"}


def map_items(result):
    manuscript = build_manuscript(result, ["calibration"])
    rows = build_tripod_table(result, manuscript).rows
    labels = {table.kind: table.label for table in manuscript.tables}
    return {row[0]: row[2] for row in rows if len(row) > 1}, labels


@pytest.mark.slow
def test_every_item_is_listed_and_only_what_the_run_did_is_claimed():
    locations, labels = map_items(calcheck.assess(data=CLEAN))
    expected = {str(number) for number in range(1, 28) if number not in LAST_LETTERS}
    for number, last in LAST_LETTERS.items():
        expected |= {f"{number}{letter}" for letter in "abcdefg" if letter <= last}
    assert set(locations) == expected
    assert locations["23a"] == f"{labels['performance']}, Figure 1"
    assert {locations[item] for item in ("8a", "17", "20b")} == {"No"}
    assert {locations[item] for item in ("12d", "12f", "23b", "24")} == {"Not in this run"}


@pytest.mark.slow
def test_an_update_supplies_its_items():
    result = calcheck.recalibrate(data=CLEAN, method="logistic", outcome_definition="death")
    locations, labels = map_items(result)
    assert locations["8a"] == locations["12f"] == "Methods"
    assert labels["update"] in locations["24"]
