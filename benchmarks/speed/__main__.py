"""Print the tables of docs/speed.md.

make bench ARGS="--full baseline"
make bench ARGS="commands --only revision"
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from contextlib import chdir
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

lazy import numpy as np

from benchmarks.speed.jobs import CALLS, COMMANDS, MILLION, MODEL, RATIOS
from benchmarks.tables import format_markdown_table
lazy import calcheck
lazy from benchmarks.speed.data import simulate_columns

DIRECTORY = Path(__file__).parent
CALCHECK = str(Path(sys.executable).with_name("calcheck"))
BASELINE_SCRIPT = str(DIRECTORY.with_name("baseline.py"))
BASELINE_GOALS = {1000: 1.5, 10_000: 5, 100_000: 45, MILLION: 350}
BASELINE_ROW_DRAWS = 40_000_000


class Cost(NamedTuple):
    """Elapsed and CPU seconds, and the largest process's peak memory in MB."""

    seconds: float
    cpu: float
    memory: float


def ensure_data_file(shape, row_count):
    """Return the path of the simulated file of `shape` and `row_count`, writing it if absent."""
    path = Path(f"{shape}-{row_count}")
    if not path.exists():
        # In its own process, as a child's peak memory starts from its parent's.
        subprocess.run(
            [sys.executable, DIRECTORY / "data.py", shape, str(row_count), path], check=True
        )
    return str(path)


def build_command(arguments, row_count):
    """Return calcheck's argv for `arguments`, with files of `row_count` rows for placeholders."""
    expanded = re.sub(r"{(\w+)}", lambda shape: ensure_data_file(shape[1], row_count), arguments)
    return [CALCHECK, *expanded.split()]


def measure_command(argv):
    """Run `argv`, and return its `Cost`. Exit if it fails."""
    Path("calcheck.yaml").unlink(missing_ok=True)
    with tempfile.TemporaryFile("w+") as stderr_file:
        start, devnull = time.perf_counter(), subprocess.DEVNULL
        process = subprocess.Popen(argv, stdin=devnull, stdout=devnull, stderr=stderr_file)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            stderr_file.seek(0)
            sys.exit(f"Failed: {' '.join(argv)}\n{stderr_file.read()}")
    megabyte = 2**20 if sys.platform == "darwin" else 2**10
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / megabyte)


def measure_median_costs(*command_lines, repeats):
    """Return the median `Cost` of each of `command_lines`, interleaved over `repeats` rounds."""
    rounds = [[measure_command(argv) for argv in command_lines] for _ in range(repeats)]
    return [Cost(*map(median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]


@cache
def measure_reference_time():
    """Return the seconds to read and sort ten million rows, which is the unit of the goals."""
    argv = [sys.executable, DIRECTORY / "read_and_sort.py", ensure_data_file("plain", 10 * MILLION)]
    return median(float(subprocess.check_output(argv)) for _ in range(3))


def print_point_estimate_table(_):
    table = []
    for row_count, repeats in {1000: 5, MILLION: 3, 10 * MILLION: 1}.items():
        path = ensure_data_file("plain", row_count)
        script = [sys.executable, DIRECTORY.with_name("point_estimates.py"), path, "plot.png"]
        costs = measure_median_costs([CALCHECK, "assess", path], script, repeats=repeats)
        times = [f"{cost.seconds:.2f}" for cost in costs]
        ratio = f"{costs[1].seconds / costs[0].seconds:.1f}x"
        table.append([f"{row_count:,}", *times, ratio, f"{costs[0].memory:.0f}"])
    print(format_markdown_table(["Rows", "calcheck (s)", "Script (s)", "Ratio", "MB"], table))


def print_baseline_table(options):
    table = []
    for row_count, goal in BASELINE_GOALS.items():
        path = ensure_data_file("plain", row_count)
        draws = 1000 if options.full else min(1000, BASELINE_ROW_DRAWS // row_count)
        script = [sys.executable, BASELINE_SCRIPT, path, str(draws), "plot.png"]
        command = [CALCHECK, "assess", path]
        if row_count <= 10_000:
            calcheck_cost, baseline_cost = measure_median_costs(command, script, repeats=9)
        else:
            (calcheck_cost,) = measure_median_costs(command, repeats=9)
            baseline_cost = measure_command(script)
        seconds, note = baseline_cost.seconds, ""
        if draws < 1000:
            fixed_seconds = measure_command([*script[:3], "1", "plot.png"]).seconds
            seconds = fixed_seconds + (seconds - fixed_seconds) * 999 / (draws - 1)
            note = f" (from {draws} draws)"
        times = f"{calcheck_cost.seconds:.2f}", f"{seconds:.2f}{note}"
        table.append(
            [f"{row_count:,}", *times, f"{seconds / calcheck_cost.seconds:.3g}x", f"{goal}x"]
        )
    print(format_markdown_table(["Rows", "calcheck (s)", "Baseline (s)", "Ratio", "Goal"], table))


def print_largest_table(_):
    (cost,) = measure_median_costs(build_command("assess {plain}", 10 * MILLION), repeats=3)
    table = [
        ["Reading and sorting", f"{measure_reference_time():.2f} s", ""],
        ["`assess`", f"{cost.seconds:.2f} s", ""],
        ["Ratio", f"{cost.seconds / measure_reference_time():.1f}", "4"],
        ["Peak memory", f"{cost.memory:.0f} MB", "800 MB"],
        ["Bytes a row", f"{cost.memory * 2**20 / (10 * MILLION):.0f}", "100"],
    ]
    print(format_markdown_table(["Ten million rows", "Measured", "Goal"], table))


def print_ratio_table(options):
    table = []
    for job in (job for job in RATIOS if options.only in job.text):
        cost, reference = measure_median_costs(
            build_command(job.text, job.row_count),
            build_command(job.reference, job.reference_row_count or job.row_count),
            repeats=3,
        )
        times = (f"{cost.seconds:.2f}", f"{reference.seconds:.2f}")
        ratio, row_bytes = cost.seconds / reference.seconds, cost.memory * 2**20 / job.row_count
        size = f"{job.row_count:,}"
        table.append([job.name, size, *times, f"{ratio:.2f}", job.goal, f"{row_bytes:.0f}"])
    header = ["Job", "Rows", "Seconds", "Plain (s)", "Ratio", "Goal", "Bytes a row"]
    print(format_markdown_table(header, table))


def print_command_table(options):
    table = []
    for job in (job for job in COMMANDS if options.only in job.text):
        (cost,) = measure_median_costs(
            build_command(job.text, job.row_count), repeats=3 if job.row_count <= 10_000 else 1
        )
        small = growth = ""
        if job.row_count > job.min_row_count:
            sizes = dict.fromkeys([job.min_row_count, job.row_count // 10])
            costs = [measure_command(build_command(job.text, row_count)) for row_count in sizes]
            small = f"{costs[0].seconds:.2f}"
            growth = f"{cost.seconds / costs[-1].seconds:.1f}, {cost.memory / costs[-1].memory:.1f}"
        scaled_time = cost.seconds / measure_reference_time()
        large = f"{cost.seconds:.2f}", f"{cost.cpu:.1f}", f"{scaled_time:.2f}"
        size, memory = f"{job.row_count:,}" if job.row_count else "", f"{cost.memory:.0f}"
        table.append([job.name, small, size, *large, job.goal or "", memory, growth])
    header = ["Job", "Small (s)", "Rows", "Seconds", "CPU (s)", "Scaled", "Goal", "MB", "Growth"]
    print(format_markdown_table(header, table))


def print_python_table(options):
    # NumPy and calcheck load lazily, or they would count towards every command's peak memory.
    warnings.simplefilter("ignore", calcheck.CalcheckWarning)

    def measure_call(call, row_count):
        columns = simulate_columns("plain", row_count)
        names = columns | {name: getattr(calcheck, name) for name in calcheck.__all__}
        names |= {"np": np, "y": columns["outcome"], "p": columns["prediction"]}
        names["tenth"], names["fixed_model"] = slice(row_count // 10), lambda *_: lambda x: x[:, 0]
        names["day"] = np.datetime64("2020-01-01") + (columns["noise"] * 1826).astype("m8[D]")
        return median(
            timeit.repeat(call, globals=names, number=1, repeat=5 if row_count < 10_000 else 1)
        )

    table = []
    for job in (job for job in CALLS if options.only in job.text):
        times = (f"{measure_call(job.text, size):.3f}" for size in (1000, job.row_count))
        table.append([job.name, *times, f"{job.row_count:,}"])
    print(format_markdown_table(["Call", "1,000 rows (s)", "Large (s)", "Rows when large"], table))


def main():
    tables = {
        "points": print_point_estimate_table,
        "baseline": print_baseline_table,
        "largest": print_largest_table,
        "ratios": print_ratio_table,
        "commands": print_command_table,
        "python": print_python_table,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(tables), help=", ".join(tables))
    parser.add_argument("--full", action="store_true", help="run all 1000 baseline draws")
    parser.add_argument("--only", default="", help="run only the jobs that hold this text")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        Path("model.yaml").write_text(MODEL, encoding="utf-8")
        # This fits the update that later jobs apply, and fills the caches.
        measure_command(build_command("recalibrate {plain} --out fit", 1000))
        for name in options.names:
            print(f"\n## {name}\n", flush=True)
            tables[name](options)


if __name__ == "__main__":
    main()
