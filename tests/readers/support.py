"""The clean table, and ways to read it back."""

from pathlib import Path

from hypothesis import HealthCheck, settings

from calcheck.cohort.assembly import read_cohort
from calcheck.settings.fields import Settings
from tests.support import CLEAN

TEXT = CLEAN.read_text(encoding="utf-8")
LINES = TEXT.splitlines()
HYPOTHESIS_SETTINGS = settings(
    max_examples=80,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def read_input(content=None, name="data", **options):
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_cohort(name, Settings(**options))
