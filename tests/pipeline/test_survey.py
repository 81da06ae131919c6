"""Design-based intervals for surveys."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import t as student_t

import calcheck
from calcheck.stats.design import Design
from calcheck.stats.outcomes.censoring_weights import CensoredDesign
from calcheck.stats.resampling import ResamplingBlocks
from calcheck.stats.survey import SurveyDesign

SURVEY_PATH = Path(__file__).parents[1] / "data/reference/designs/survey.csv"
DESIGN_FLAGS = ("--weight", "weight", "--strata", "stratum", "--psu", "psu")
DESIGN_KEYWORDS = {"weight": "weight", "strata": "stratum", "psu": "psu"}


@pytest.fixture
def frame():
    return pd.read_csv(SURVEY_PATH)


def compute_expected_oe_error(frame, is_domain, unit_keys):
    weight = frame.weight * is_domain
    ratio = (weight @ frame.outcome) / (weight @ frame.prediction)
    scores = weight * (frame.outcome - ratio * frame.prediction) / (weight @ frame.prediction)
    totals = scores.groupby([frame.stratum, unit_keys]).sum()
    variances = (
        z.var() * len(z) if len(z) > 1 else z.sum() ** 2 for _, z in totals.groupby(level=0)
    )
    return sum(variances) ** 0.5


def build_design(frame):
    survey = SurveyDesign.from_keys(frame.stratum.to_numpy(), frame.psu.to_numpy(), has_psu=True)
    return Design(len(frame), frame.weight.to_numpy(), survey=survey)


def test_estimates_and_errors_equal_r_survey(run_json):
    expected = json.loads(SURVEY_PATH.with_suffix(".expected.json").read_text())
    (model,) = run_json(SURVEY_PATH, *DESIGN_FLAGS)["models"]
    for key in ("intercept", "slope", "oe_ratio"):
        assert model["metrics"][key]["estimate"] == pytest.approx(
            expected[key]["estimate"], abs=1e-6
        )
        assert model["standard_errors"][key] == pytest.approx(expected[key]["se"], rel=1e-6)
    ratio, error = expected["oe_ratio"].values()
    margin = student_t.ppf(0.975, expected["degrees_of_freedom"]) * error / ratio
    assert model["metrics"]["oe_ratio"]["upper"] == pytest.approx(ratio * np.exp(margin))
    assert model["patients"] == 1800


@pytest.mark.parametrize("psu", ["psu", None])
@pytest.mark.parametrize("selection", ["where", "by", "missing"])
def test_domain_keeps_units_without_rows(frame, selection, psu):
    is_domain = ((frame.psu == 1) | (frame.stratum > 8)) & (frame.stratum > 1)
    data, keywords = frame.assign(domain=is_domain.astype(int)), DESIGN_KEYWORDS | {"psu": psu}
    if selection == "missing":
        data["weight"] *= is_domain
    else:
        keywords[selection] = "domain == 1" if selection == "where" else "domain"
    (model,) = calcheck.assess(data=data, **keywords).models
    domain = next(g for g in model.subgroups if g.level == "1") if selection == "by" else model
    expected = compute_expected_oe_error(frame, is_domain, frame.psu if psu else frame.index)
    assert domain.standard_errors["oe_ratio"] == pytest.approx(expected)


def test_singleton_stratum_is_centred_at_overall_mean(frame):
    frame = frame[(frame.stratum > 1) | (frame.psu == 1)]
    arrays = {keyword: frame[name].to_numpy() for keyword, name in DESIGN_KEYWORDS.items()}
    result = calcheck.assess(frame.outcome, frame.prediction, **arrays)
    expected = compute_expected_oe_error(frame, True, frame.psu)
    assert result.models[0].standard_errors["oe_ratio"] == pytest.approx(expected)
    assert "singleton_strata" in {note.code for note in result.notes}


def test_subgroup_in_one_unit_has_no_limits(frame):
    frame["area"] = np.where((frame.stratum == 1) & (frame.psu == 1), "single", "other")
    result = calcheck.assess(data=frame, by="area", **DESIGN_KEYWORDS)
    (group,) = (group for group in result.subgroups if group.level == "single")
    assert group.metrics.oe_ratio.estimate > 0
    assert group.metrics.oe_ratio.lower is None


@pytest.mark.parametrize("is_censored", [False, True])
def test_cell_products_equal_covariance(frame, is_censored):
    rng = np.random.default_rng(0)
    design = build_design(frame).select_rows(((frame.psu == 1) | (frame.stratum > 3)).to_numpy())
    time, values = rng.random((2, design.row_count))
    cell = rng.integers(3, size=design.row_count)
    if is_censored:
        design = CensoredDesign.fit(design, time, (values < 0.3) & (time < 0.8), cell * 0)
    expected = design.compute_covariance(*(values * (cell == index) for index in range(3)))
    products = design.compute_cell_products(cell, values, 3)
    assert products / design.total_weight**2 == pytest.approx(expected)


def test_resampling_blocks_are_sampling_units(frame):
    rng, keys = np.random.default_rng(0), [frame.prediction.to_numpy()]
    blocks = ResamplingBlocks.assign_patients(build_design(frame), keys, rng)
    assert blocks.block_count == 30
    assert len(set(zip(frame.stratum, frame.psu, blocks.block_index, strict=True))) == 30


def test_missing_stratum_is_refused(frame):
    frame.loc[3, "stratum"] = np.nan
    with pytest.raises(calcheck.CalcheckError, match="is missing in 1 row"):
        calcheck.assess(data=frame, **DESIGN_KEYWORDS)


def test_patient_in_several_units_is_refused(frame):
    with pytest.raises(calcheck.CalcheckError, match="in several strata or sampling units"):
        calcheck.assess(data=frame.assign(id=frame.index // 2), id="id", **DESIGN_KEYWORDS)


@pytest.mark.parametrize(
    ("command", "flags", "expected"),
    [
        ("recalibrate", ("--time", "date", "--every", "year"), "--every cannot allow"),
        ("monitor", ("--time", "date"), "monitor cannot allow"),
        ("assess", ("--count", "n"), "--count"),
        ("assess", ("--population-prevalence", 0.1), "--population-prevalence"),
        ("assess", ("--centre", "site"), "--centre"),
    ],
)
def test_unsupported_combination_is_refused(run_refused, command, flags, expected):
    message = " ".join(run_refused(SURVEY_PATH, "--psu", "psu", *flags, command=command).split())
    assert message.startswith("Error: --psu:")
    assert expected in message


@pytest.mark.parametrize(
    ("hint", "expected_psu"),
    [
        ("--strata SDMVSTRA --psu SDMVPSU --weight WTMEC2YR", "SDMVPSU"),
        ("--ignore SDMVSTRA --ignore SDMVPSU --ignore WTMEC2YR", None),
    ],
)
def test_nhanes_hints_resolve_question(frame, tmp_path, run_json, run_refused, hint, expected_psu):
    path, names = tmp_path / "nhanes.csv", {"stratum": "SDMVSTRA", "psu": "SDMVPSU"}
    frame = frame.rename(columns=names | {"weight": "WTINT2YR"})
    frame.assign(WTMEC2YR=frame.WTINT2YR).to_csv(path, index=False)
    assert hint in " ".join(run_refused(path).split())
    assert run_json(path, *hint.split())["input"]["psu"] == expected_psu
