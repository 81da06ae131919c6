"""Reading the labels of subgroups."""

from pathlib import Path

import numpy as np
import pytest

from tests.support import simulate, write_csv


@pytest.mark.parametrize("option", ["--by", "--centre"])
def test_a_column_that_names_each_patient_is_no_subgroup(option, run_refused):
    outcome, risk = simulate(120)
    person = np.arange(120) // 4
    write_csv(y=outcome, p=risk, who=person, label_=[f"Smith {index}" for index in person])
    message = run_refused("data.csv", "--id=who", f"{option}=label_")
    assert "could identify" in message
    assert "Smith" not in message


def test_labels_in_a_guessed_code_page_come_with_a_note(run_json):
    outcome, risk = simulate(60)
    text = Path(write_csv(y=outcome, p=risk, city=["Łódź", "Kraków"] * 30)).read_text("utf-8")
    Path("data.csv").write_text(text, "cp1250")
    detected, declared = (
        run_json("data.csv", "--by=city", *flags) for flags in ([], ["--encoding=cp1250"])
    )
    assert "--encoding cp1250" in str(detected["notes"])
    assert "--encoding" not in str(declared["notes"])
    assert declared["models"][0]["subgroups"][1]["level"] == "Łódź"
