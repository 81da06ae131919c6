"""Texts are read from the leading rows, and from the whole file if those lack one."""

import pytest


@pytest.mark.slow
def test_category_that_first_occurs_in_the_last_rows_is_named(run_json, tmp_path):
    rows = [f"{index % 2},0.5,{'early' if index < 60_000 else 'late'}" for index in range(60_100)]
    (path := tmp_path / "data.csv").write_text("\n".join(["y,risk,ward", *rows]), encoding="utf-8")
    (model,) = run_json(path, "--by", "ward")["models"]
    sizes = {subgroup["level"]: subgroup["n"] for subgroup in model["subgroups"]}
    assert sizes == {"early": 60_000, "late": 100}
