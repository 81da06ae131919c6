"""The measures without limits agree with the measures that have them."""

import pytest

from tests.combination.settings import THRESHOLD


def check_point_measures(execution):
    for name in execution.assessments:
        for labels, cell in execution.list_cells(name):
            values = {key: value["estimate"] for key, value in cell["metrics"].items()}
            if not labels or values["eci"] is not None:
                _check_brier_split(values)
                # A mean square is at least the square of the mean.
                assert values["eci"] >= 100 * values["ici"] ** 2 - 1e-9, (name, labels)
            for entry in cell["net_benefit"]:
                _check_evpi(entry, is_overall=not labels)


def _check_brier_split(values):
    total = values["brier_miscalibration"] - values["brier_discrimination"]
    assert total + values["brier_uncertainty"] == pytest.approx(values["brier"], abs=1e-9)


def _check_evpi(entry, *, is_overall):
    evpi, benefit = entry["evpi"]["estimate"], entry["model"]
    if benefit["estimate"] is None:
        assert evpi is None
    elif is_overall and entry["threshold"] == THRESHOLD:
        # The expected loss is below one standard error of each strategy's net benefit.
        widths = [entry[key]["upper"] - entry[key]["lower"] for key in ("model", "treat_all")]
        assert 0 <= evpi < sum(widths) / 4
