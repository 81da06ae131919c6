import json
import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import duckdb
import pytest
from typer.testing import CliRunner

from calcheck.cli.app import build_app


@pytest.fixture(autouse=True)
def _use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def _share_database():
    """Starting DuckDB takes 25 ms. Cursors are as private as that, since none makes a table."""
    connect, databases = duckdb.connect, {}

    def open_cursor(*path, config=None):
        if path:  # A test's own database.
            return connect(*path)
        if (key := repr(config)) not in databases:
            databases[key] = connect(config=config or {})
        return databases[key].cursor()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(duckdb, "connect", open_cursor)
        yield


@pytest.fixture
def run_cli():
    """Run the command in this process."""

    def invoke(*args, **options):
        arguments = list(map(str, args))
        return CliRunner().invoke(build_app(*arguments[:1]), arguments, **options)

    return invoke


@pytest.fixture
def run_json(run_cli):
    """The JSON result of a command that must succeed."""

    def get_result(*args, command="assess", code=0, **options):
        process = run_cli(command, *args, "--json", "--no-plots", **options)
        assert process.exit_code == code, process.output
        return json.loads(process.stdout)

    return get_result


@pytest.fixture
def run_refused(run_cli):
    """The message of a command that must be refused."""

    def get_message(*args, command="assess", **options):
        process = run_cli(command, *args, **options)
        assert process.exit_code == 2, process.output
        assert not process.stdout
        assert "Traceback" not in process.stderr
        return process.stderr

    return get_message
