"""The loess and spline curves equal R's."""

import numpy as np
import pytest

import calcheck
from calcheck.cohort.assembly import read_cohort
from calcheck.settings.fields import Settings
from calcheck.stats.curves.fitting import SmoothingOptions, fit_curve
from tests.support import FLCHAIN, SMOOTH_DATASETS, get_dataset_path, load_expected

EXTENDED = load_expected("extended")


@pytest.mark.parametrize("name", SMOOTH_DATASETS)
def test_both_curves_match_r(name):
    reference = load_expected(f"{name}.expected")
    cohort = read_cohort(str(get_dataset_path(name)), Settings())
    sample = cohort.to_sample(cohort.predictions[0])
    for method, points in [
        ("loess", reference["loess_curve"]),
        ("spline", reference["spline"]["curve"]),
    ]:
        result = calcheck.assess(data=get_dataset_path(name), curve=method)
        # R's points are patients' exact predictions, which a result does not publish.
        grid = sample.table.build_grid(np.r_[points["x"], result.curve.predicted])
        actual = np.clip(fit_curve(sample, SmoothingOptions(method)).smoother.predict(grid), 0, 1)
        assert result.curve.method == method
        assert actual == pytest.approx(
            [*np.clip(points["y"], 0, 1), *result.curve.observed], abs=1e-6
        )
    for measure in ("ici", "e50", "e90", "emax"):
        assert getattr(result.metrics, measure).estimate == pytest.approx(
            reference["spline"][measure], abs=1e-6
        )


@pytest.mark.parametrize(("curve", "setting"), [("loess", "span"), ("spline", "knots")])
def test_spans_and_knots_match_r(curve, setting):
    for value, ici in EXTENDED[f"{curve}_ici"].items():
        result = calcheck.assess(data=FLCHAIN, curve=curve, **{setting: value})
        assert result.metrics.ici.estimate == pytest.approx(ici, abs=1e-6)
