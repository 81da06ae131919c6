"""One verdict in every output, and no earlier pass or rejected update where it could be used."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import calcheck
from tests.support import COMMAND, OUTPUT_DIRECTORY, run_shell, simulate, simulate_drift, write_csv

LIVE_UPDATE = Path("calcheck-results/recalibrate/recalibrator.json")
REJECTED_UPDATE = LIVE_UPDATE.with_name("recalibrator.rejected.json")


def write_sample(path="data.csv", row_count=1500, **options):
    outcome, risk = simulate(row_count, **options)
    return write_csv(path, outcome=outcome, prediction=risk)


@pytest.mark.slow
@pytest.mark.parametrize(("intercept", "verdict", "exit_code"), [(0, "pass", 0), (0.8, "fail", 1)])
def test_an_alarm_decides_the_verdict_in_every_output(intercept, verdict, exit_code, run_cli):
    outcome, risk, day = simulate_drift(intercept)
    write_csv(outcome=outcome, prediction=risk, day=day.astype(str))
    flags = ["--time", "day", "--every", "year", "--gate", "auc>=0.6", "--fail-on-alarm"]
    flags += ["--as-of", str(day[-1])]
    process = run_cli("monitor", "data.csv", *flags, "--junit", "gates.xml", "--out", "out")
    assert process.exit_code == exit_code
    result = calcheck.load("out")
    assert (result.verdict, result.passed) == (verdict, verdict == "pass")
    assert verdict.upper() in Path("out/report.md").read_text().partition("## ")[2].splitlines()[0]
    assert f"<title>{verdict.upper()}: " in Path("out/report.html").read_text()
    assert ElementTree.parse("gates.xml").getroot().get("failures") == str(exit_code)


def test_an_alarm_in_a_version_2_result_is_not_loaded_as_a_pass():
    outcome, risk, day = simulate_drift(0.8)
    result = calcheck.monitor(outcome, risk, time=day, every="year", gate="auc>=0.6")
    content = json.loads(result.to_json()) | {"schema_version": 2}
    content["settings"]["fail_on_alarm"] = True
    Path("result.json").write_text(json.dumps(content))
    assert (content["verdict"], calcheck.load("result.json").verdict) == ("pass", "fail")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "exit_code", "field", "value"),
    [
        (["--gate", "0.99<=slope<=1.01"], 3, "verdict", "inconclusive"),
        (["--gate", "auc>=0.99"], 1, "verdict", "fail"),
        (["--test", "opposite.csv"], 0, "evaluation", "worse"),
    ],
)
def test_a_rejected_update_leaves_the_live_one(flags, exit_code, field, value, run_json):
    write_sample("opposite.csv", intercept=-0.7, seed=2)
    run_json(write_sample(intercept=0.7), "--method", "intercept", command="recalibrate")
    live_content = LIVE_UPDATE.read_bytes()
    run_json(write_sample(intercept=0.7, seed=1), *flags, command="recalibrate", code=exit_code)
    assert LIVE_UPDATE.read_bytes() == live_content
    assert json.loads(REJECTED_UPDATE.read_text())[field] == value


@pytest.mark.parametrize(
    ("arguments", "config_line"),
    [
        (["absent.csv"], ""),
        (["data.csv", "--level", "7"], ""),
        (["data.csv", "--no-such-flag"], ""),
        (["data.csv", "--seed", "1", "--seed", "2"], ""),
        (["data.csv"], "no_such_key: 1"),
    ],
)
@pytest.mark.parametrize("paths_in_config", [False, True])
def test_a_refused_rerun_leaves_no_pass(arguments, config_line, paths_in_config, run_cli):
    config = Path("calcheck.yaml")
    config.write_text("gate: auc>=0.6\n" + "out: out\njunit: gates.xml\n" * paths_in_config)
    flags = ["--no-plots", *([] if paths_in_config else ["--out", "out", "--junit", "gates.xml"])]
    assert run_cli("assess", write_sample(row_count=300), *flags).exit_code == 0
    outputs = [Path(name) for name in ("gates.xml", "out/report.md", "out/result.json")]
    assert all(map(Path.exists, outputs))
    config.write_text(config.read_text() + config_line)
    assert run_cli("assess", *arguments, *flags).exit_code == 2
    assert not any(map(Path.exists, outputs))


def test_a_refused_call_in_python_leaves_no_pass():
    outcome, risk = simulate(300)
    settings = {"gate": "auc>=0.6", "out": "out", "junit": "gates.xml", "plots": False}
    assert calcheck.assess(outcome, risk, **settings).passed
    with pytest.raises(calcheck.CalcheckError):
        calcheck.assess(outcome, risk + 5, **settings)
    assert not any(Path(name).exists() for name in ("gates.xml", "out/report.md"))


def test_a_refused_rerun_keeps_results_that_show_no_pass(run_cli):
    run_cli("assess", write_sample(row_count=300), "--no-plots")
    assert run_cli("assess", "absent.csv").exit_code == 2
    assert (OUTPUT_DIRECTORY / "result.json").exists()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    ("arguments", "exit_code"),
    [
        ("assess data.csv --no-plots >&-", 0),
        ("assess absent.csv 2>/dev/full", 2),
        ("assess --no-such-flag 2>/dev/full", 2),
        ("--version >/dev/full", 2),
    ],
)
def test_an_unusable_stream_gives_neither_the_fault_nor_the_failure_code(arguments, exit_code):
    write_sample(row_count=300)
    assert run_shell(f"{COMMAND} {arguments}").returncode == exit_code
