"""Identifiers that restart at each site, or that rule out imputations."""

import numpy as np
import pytest

import calcheck
from calcheck.errors import CalcheckError
from tests.support import simulate

ROWS = np.arange(600)
OUTCOME, RISK = simulate(600)


@pytest.mark.parametrize("settings", [{}, {"id": "patient_no"}])
def test_patients_numbered_within_sites_stay_distinct(settings):
    patients = ROWS // 2
    data = {"y": OUTCOME, "p": RISK[patients], "site": patients % 6, "patient_no": patients // 6}
    assert calcheck.assess(data=data, **settings).patients == 300
    assert calcheck.assess(data=data, ignore="site", **settings).patients == 50


def test_a_patient_seen_at_several_sites_is_one_patient():
    data = {"y": OUTCOME, "p": RISK[ROWS // 3], "site": ROWS % 3, "patient_no": ROWS // 3}
    assert calcheck.assess(data=data).patients == 200


def test_an_ambiguous_imputation_column_needs_repeated_patients():
    data = {"y": OUTCOME, "p": RISK, "imp": 1 + ROWS // 300}
    with pytest.raises(CalcheckError, match="imputation='imp'"):
        calcheck.assess(data=data)
    assert calcheck.assess(data=data | {"id": ROWS}).n == 600
    assert calcheck.assess(data=data | {"id": ROWS, "y": OUTCOME[ROWS % 300]}).n == 300
