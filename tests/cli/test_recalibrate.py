"""The `recalibrate` command, as typed and as suggested."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import jsonschema
import numpy as np
import pytest

from tests.support import (
    COMMAND,
    FLCHAIN,
    get_dataset_path,
    load_expected,
    simulate,
    write_csv,
)


@pytest.mark.slow
def test_recalibrate_prints_the_equation_and_writes_valid_files(run_cli):
    assert (
        run_cli(
            "recalibrate", "--method", "logistic", "--no-plots", input=FLCHAIN.read_bytes()
        ).exit_code
        == 0
    )
    shutil.copy(FLCHAIN, "data.csv")
    Path("calcheck.yaml").write_text("data: data.csv\nthreshold: 0.1")
    process = run_cli("recalibrate", "--method", "logistic")
    assert (
        f"z = {load_expected('flchain.expected')['recalibration']['logistic']['a']:.8g} + "
        in process.stdout
    )
    assert max(map(len, process.stdout.splitlines())) <= 80
    output_directory = Path("calcheck-results/recalibrate")
    assert {"mapping.png", "calibration.png", "report.html"} <= {
        path.name for path in output_directory.iterdir()
    }
    for name in ("result", "recalibrator"):
        schema = json.loads(run_cli("schema", name).stdout)
        jsonschema.validate(json.loads((output_directory / f"{name}.json").read_text()), schema)
    run_cli("assess", "--out", output_directory, "--no-plots")
    assert (output_directory / "recalibrator.json").exists()


def test_no_next_command_is_suggested_if_it_would_reject_the_configured_gates(run_cli):
    outcome, risk = simulate(600, slope=0.6)
    data = write_csv(outcome=outcome, risk=risk)
    for gate, is_suggested in (("auc>0.5", True), ("model[risk].auc>0.5", False)):
        Path("calcheck.yaml").write_text(f"gates: ['{gate}']")
        assert ("Next:" in run_cli("assess", data, "--no-plots").stdout) == is_suggested


def test_no_update_is_suggested_for_a_model_with_worse_discrimination(run_cli):
    outcome, risk = simulate(3000)
    noisy = np.where(np.arange(3000) % 2, risk, risk[::-1])
    data = write_csv(outcome=outcome, good=risk, noisy=noisy, shifted=risk**2)
    for first, second, expected_model in [("good", "noisy", None), ("noisy", "shifted", "shifted")]:
        process = run_cli(
            "assess", data, "--prediction", first, "--prediction", second, "--no-plots"
        )
        command = process.stdout.partition("Next:")[2]
        assert expected_model in command if expected_model else not command


@pytest.mark.slow
def test_the_suggested_next_command_runs(run_cli):
    outcome, risk = simulate(600, slope=0.6)
    data = write_csv("the 2024 export of the ward's patients.csv", diabetes=2 - outcome, risk=risk)
    stdout = run_cli("assess", data, "--outcome=diabetes", "--event=1", "--no-plots").stdout
    assert max(map(len, stdout.splitlines())) <= 80
    command = stdout.partition("\nNext: ")[2]
    assert command.startswith("calcheck recalibrate --method")
    environment = {"PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}"}
    subprocess.run(
        command, shell=True, check=True, env=os.environ | environment, capture_output=True
    )
    assert "Next:" not in run_cli("assess", get_dataset_path("pima"), "--no-plots").stdout
