"""tables.tex, and the escaping of its text."""

import shutil
import subprocess

import pytest

from calcheck.output.document import TextTable
from calcheck.output.manuscript.latex import render_latex_tables
from calcheck.output.manuscript.latex_escaping import escape_latex
from calcheck.output.manuscript.model import Manuscript, ManuscriptTable


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("5% & $x", r"5\% \& \$x"),
        (r"\bf{a}", r"\textbackslash{}bf\{a\}"),
        ("≥ 65 µg", r"$\geq$ 65 µg"),
        ("β Δ", r"$\beta$ $\Delta$"),
        ("Plzeň", r"Plze\v{n}"),
        ("CO₂", r"CO\textsubscript{2}"),
        ("中", r"{[}U+4E2D{]}\allowbreak{}"),
        ("-0.1 (-0.3 to 1-2) a--b", "$-$0.1 ($-$0.3 to 1-2) a-{}-b"),
    ],
)
def test_text_is_escaped(text, expected):
    assert escape_latex(text) == expected


@pytest.mark.parametrize(("word_count", "is_unbroken"), [(1, True), (100, False)])
def test_a_table_of_tall_rows_may_break_across_pages(word_count, is_unbroken):
    content = TextTable(["Group", "n"], [["word " * word_count, "1"]] * 20)
    manuscript = Manuscript("", [], [], [ManuscriptTable("flow", "Table 1", content)], [], [])
    assert (rb"\\*" in render_latex_tables(manuscript)) == is_unbroken


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_a_long_table_of_any_characters_compiles_to_several_pages(tmp_path):
    codes = [*range(0x460), *range(0x1E00, 0x1F00), *range(0x2000, 0x2270), 0x4E2D, 0x1F600]
    rows = [[f"{chr(code)} a", f"1 ({chr(code)})"] for code in codes]
    content = TextTable(["a_b", "#"], [["[heading]"], *rows], "100% of ~^")
    table = ManuscriptTable("flow", "Table 1", content, "* A & B")
    manuscript = Manuscript("", [], [], [table, table], [], [])
    (tmp_path / "tables.tex").write_bytes(render_latex_tables(manuscript, "z = x_1 ^ 2"))
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "tables.tex"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert process.returncode == 0, process.stdout[-1000:]
    assert "[2]" in process.stdout
    labels = (tmp_path / "tables.aux").read_text(errors="replace")
    assert r"\newlabel{tab:flow}" in labels
    assert r"\newlabel{tab:flow-2}" in labels
