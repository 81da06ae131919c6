"""How often `assess` refuses an ordinary extract, and how often it catches a trap layout.

python -m benchmarks.layout_study held_out --failures DIRECTORY
"""

import argparse
import os
import shlex
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from dataclasses import dataclass
from itertools import groupby, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from benchmarks.layouts.execution import classify_process, follow_hints, run_assess
from benchmarks.layouts.extracts import EXTRACTS
from benchmarks.layouts.traps import TRAPS
from benchmarks.layouts.vocabulary import POOLS
from benchmarks.tables import format_markdown_table

FILE_COUNTS = dict.fromkeys(EXTRACTS, 40) | dict.fromkeys(TRAPS, 15)
DATA_PATH = Path("data.csv")


@dataclass(frozen=True)
class Trial:
    """The `status` of one file, that of each hint's command, and a `log` of the commands."""

    kind: str
    index: int
    status: str
    hint_statuses: list
    log: str

    @property
    def is_success(self):
        """Whether the values are right or, for a trap, the file was refused."""
        return self.status == "right" or (self.kind in TRAPS and self.status == "refused")


def build_layout(kind, index, pool):
    """Return the layout number `index` of `kind`. Its seed and its names depend on `pool`."""
    rng = np.random.default_rng(crc32(f"{pool} {kind} {index}".encode()))
    return (EXTRACTS | TRAPS)[kind](pool, rng)


def run_trial(kind, index, pool):
    """Assess one layout in a temporary directory, follow a trap's hints, and return the `Trial`."""
    layout = build_layout(kind, index, pool)
    with TemporaryDirectory() as directory, chdir(directory):
        layout.table.to_csv(DATA_PATH, index=False)
        runs = [(layout.flags, process := run_assess(DATA_PATH, layout.flags))]
        if kind in TRAPS and process.exit_code == 2:
            runs += follow_hints(DATA_PATH, layout, layout.flags, process.stderr)
    statuses = [classify_process(process, layout) for _, process in runs]
    log = "".join(
        f"{status}: {shlex.join(f'{flag}={value}' for flag, value in flags.items())}\n"
        + process.stderr
        for status, (flags, process) in zip(statuses, runs, strict=True)
    )
    return Trial(kind, index, statuses[0], statuses[1:], log)


def run_trials(file_counts, pool, map_function=map):
    """Return the trials of `pool`, with as many of each kind as `file_counts` gives."""
    keys = [(kind, index) for kind, count in file_counts.items() for index in range(count)]
    return list(map_function(run_trial, *zip(*keys, strict=True), repeat(pool)))


def print_layout_table(trials):
    rows = []
    for kind, group in groupby(trials, key=lambda trial: trial.kind):
        members = list(group)
        statuses = [trial.status for trial in members]
        hints = [status for trial in members for status in trial.hint_statuses]
        counts = [statuses.count(status) for status in ["right", "refused", "wrong", "crashed"]]
        rows.append([kind, len(members), *counts, len(hints), hints.count("right")])
    header = ["Kind", "Files", "Right", "Refused", "Wrong", "Crashed", "Hints", "Hints right"]
    print(format_markdown_table(header, rows))


def write_failures(trials, pool, output_directory):
    """Write the file and the log of each of `trials` that failed, or had a hint that failed."""
    output_directory.mkdir(parents=True, exist_ok=True)
    for trial in trials:
        if not trial.is_success or set(trial.hint_statuses) - {"right"}:
            path = output_directory / f"{trial.kind}_{trial.index}.csv"
            build_layout(trial.kind, trial.index, pool).table.to_csv(path, index=False)
            path.with_suffix(".log").write_text(trial.log, encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pool", choices=POOLS)
    parser.add_argument("kinds", nargs="*", default=list(FILE_COUNTS), help=", ".join(FILE_COUNTS))
    parser.add_argument("--files", type=int, help="The number of files of each kind.")
    parser.add_argument("--failures", type=Path, help="A directory for the files that fail.")
    arguments = parser.parse_args()
    file_counts = {kind: arguments.files or FILE_COUNTS[kind] for kind in arguments.kinds}
    with ProcessPoolExecutor() as executor:
        trials = run_trials(file_counts, arguments.pool, executor.map)
    print_layout_table(trials)
    if arguments.failures:
        write_failures(trials, arguments.pool, arguments.failures)


if __name__ == "__main__":
    main()
