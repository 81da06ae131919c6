"""The grammar of gates."""

import pytest

from tests.support import CLEAN


@pytest.mark.parametrize(
    ("gate", "hint"),
    [
        ("slop>=0.8", "Did you mean 'slope'"),
        ("slope", "in quotes"),
        ("slope=1", "cannot be read"),
        ("print(1)>0", "cannot be read"),
        ("2<slope<1", "conflict"),
        ("1<slope>2", "conflict"),
        ("ici<3", "write 0.03"),
        ("slope<1e999", "finite"),
        ("slope@0.1>1", "does not depend"),
        ("net_benefit>0", "needs a threshold"),
        ("net_benefit@10>0", "@0.1"),
        ("range.ici<0.1", "--risk-range"),
        ("subgroup.ici<0.1", "--by"),
        ("difference.auc>0", "second --prediction"),
        ("difference.ppv>0", "needs a second --prediction and a threshold"),
        ("subgroup.difference.auc<0.1", "--by"),
        ("subgroup.difference.auc>0", "needs a maximum above 0"),
        ("subgroup.difference.n<10", "names no measure"),
        ("model[other].auc>0", "names no model"),
    ],
)
def test_invalid_gates_are_rejected_with_a_hint(gate, hint, run_refused):
    assert hint in run_refused(CLEAN, "--gate", gate, "--no-plots")
