"""The flow diagram of participants."""

import numpy as np
import pandas as pd
import pytest

import calcheck
from calcheck.output.figures import flow


@pytest.mark.slow
def test_diagram_accounts_for_every_row_and_is_only_in_the_manuscript(tmp_path):
    frame = pd.DataFrame({"outcome": np.resize([0, 0, 1], 1000), "age": np.arange(1000) % 50})
    frame["prediction"] = np.linspace(0.2, 0.5, 1000)
    frame.loc[10:15, "prediction"] = np.nan
    result = calcheck.assess(data=frame, where="age >= 5", manuscript=True, out=tmp_path)
    assert [
        text.get_text().strip() for text in flow.draw_figure(result).texts if text.get_text()
    ] == [
        *("Records available", "n = 1,000", "Records analysed", "n = 894"),
        *("Excluded by design: n = 100", "100 outside the selection criteria"),
        *("Incomplete or unusable: n = 6", "6 without a prediction"),
    ]
    assert (tmp_path / "flow.png").exists()
    assert "flow.png" not in (tmp_path / "report.md").read_text()
