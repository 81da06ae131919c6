"""Run the manual's examples, and put their real output and figures in its pages: `make docs`.

A page's `sh` and `python` blocks run in order, in a directory that holds only the sample data. A
`text` block shows paragraphs of what the last of them printed, with `...` between those that are
not neighbours. To add one, write the first words of each paragraph, or nothing to get them all.
A command that exits with an error must be followed by `echo $?`. An `<img>` shows the figure of
that name which the page's commands wrote.
"""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from difflib import SequenceMatcher
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from typer.testing import CliRunner

from calcheck.cli.app import build_app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The code on the architecture page belongs inside the package, and cannot run by itself.
EXAMPLE_PAGES = [page for page in PAGES if page.name != "architecture.md"]
_BLOCK = re.compile(r"^```(sh|python|text)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_COMMAND = re.compile(r".*<<'EOF'\n(?:.*\n)*?EOF\n|(?:.*[\\|]\n)*.+\n")
_APP = build_app()


def render_page_with_output(page: Path) -> str:
    """Run the examples of `page` in the current directory, and return it with their output."""
    shutil.copytree(ROOT / "sample_data", "sample_data")
    names: dict[str, object] = {}
    printed = ""

    def replace(block: re.Match[str]) -> str:
        nonlocal printed
        language, body = block.groups()
        if language == "text":
            return f"```text\n{_select_excerpt(body, printed)}\n```"
        printed = _run_shell(body) if language == "sh" else _run_python(body, names)
        return block[0]

    return _BLOCK.sub(replace, page.read_text(encoding="utf-8"))


def _run_python(code: str, names: dict[str, object]) -> str:
    with redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return printed.getvalue()


def _run_shell(script: str) -> str:
    printed, status = "", 0
    for command, next_command in pairwise([*_COMMAND.findall(script), ""]):
        status, output = _run_command(command.replace("$?", str(status)))
        if status and next_command != "echo $?\n":
            raise RuntimeError(f"Exit code {status} from {command}{output}")
        printed += output
    return printed


def _run_command(command: str) -> tuple[int, str]:
    """A plain calcheck command runs in this process, which saves a second of imports."""
    program, *words = shlex.split(command.replace("\\\n", ""), comments=True)
    if program == "calcheck" and not {"|", ">", "<"} & set(words):
        result = CliRunner().invoke(_APP, words, catch_exceptions=False)
        return result.exit_code, result.output
    process = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        input="",
        capture_output=True,
        encoding="utf-8",
    )
    return process.returncode, process.stdout + process.stderr


def _split_paragraphs(text: str) -> list[str]:
    text = "\n".join(line.rstrip() for line in text.splitlines())
    return [part for part in re.split(r"\n\n+", text.strip("\n")) if part not in ("", "...")]


def _select_excerpt(shown: str, printed: str) -> str:
    """Return the paragraphs of `printed` that are most similar to those of `shown`."""
    actual = _split_paragraphs(printed)
    if not actual:
        raise RuntimeError(f"No example printed this output:\n{shown}")
    indices = sorted(
        {_find_most_similar(part, actual) for part in _split_paragraphs(shown)}
        or range(len(actual))
    )
    parts = [actual[indices[0]]]
    for previous_index, index in pairwise(indices):
        parts += [actual[index]] if index == previous_index + 1 else ["...", actual[index]]
    return "\n\n".join(parts)


def _find_most_similar(shown: str, actual: list[str]) -> int:
    if shown in actual:
        return actual.index(shown)
    similarities = [
        SequenceMatcher(None, shown, part[: len(shown)], False).ratio() for part in actual
    ]
    return similarities.index(max(similarities))


def list_figures(page: Path) -> list[Path]:
    """Return the image files that `page` shows."""
    sources = re.findall(r'<img src="([^"]+)"', page.read_text(encoding="utf-8"))
    return [page.parent / source for source in sources]


def find_generated_figure(figure: Path) -> Path:
    """Return the file in the current directory of which `figure` is a copy."""
    (path,) = Path().glob(f"calcheck-results/*/{figure.name}")
    return path


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or EXAMPLE_PAGES:
        with TemporaryDirectory() as directory, chdir(directory):
            page.write_text(render_page_with_output(page), encoding="utf-8")
            for figure in list_figures(page):
                shutil.copyfile(find_generated_figure(figure), figure)
