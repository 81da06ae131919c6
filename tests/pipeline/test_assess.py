"""Estimates equal R's to 1e-6 and analytic limits to 1e-4."""

import pytest

from tests.support import DATASETS, get_dataset_path, load_expected


@pytest.mark.parametrize("name", [*DATASETS, "flchain_b"])
def test_the_command_matches_r(name, run_json):
    expected = load_expected(f"{name}.expected")
    column = "prediction_b" if name == "flchain_b" else "prediction"
    thresholds = [f"--threshold={entry['threshold']}" for entry in expected["net_benefit"]]
    path = get_dataset_path(name.removesuffix("_b"))
    (model,) = run_json(path, "--prediction", column, "--curve=loess", *thresholds)["models"]
    assert (model["n"], model["events"]) == (expected["n"], expected["events"])
    for measure, values in expected["metrics"].items():
        actual = model["metrics"][measure]
        assert actual["lower"] <= actual["estimate"] <= actual["upper"]
        for key, tolerance in [("estimate", 1e-6), ("lower", 1e-4), ("upper", 1e-4)]:
            if values.get(key) is not None:
                assert actual[key] == pytest.approx(values[key], abs=tolerance), (measure, key)
    for actual, reference in zip(model["net_benefit"], expected["net_benefit"], strict=True):
        for key in ("model", "treat_all"):
            assert actual[key]["estimate"] == pytest.approx(reference[key], abs=1e-9)
        assert actual["true_positives_per_100"]["estimate"] * expected["n"] == pytest.approx(
            100 * reference["tp"]
        )
        assert actual["false_positives_per_100"]["estimate"] * expected["n"] == pytest.approx(
            100 * reference["fp"]
        )
