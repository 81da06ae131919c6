"""Gates as JUnit XML."""

from xml.etree import ElementTree

import pytest

from tests.support import CLEAN


@pytest.mark.slow
def test_junit_has_one_test_case_per_gate(run_json):
    run_json(
        CLEAN, "--gate=n>=40", "--gate=n<40", "--gate=slope>=1", "--junit=ci/gates.xml", code=1
    )
    suite = ElementTree.parse("ci/gates.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [(case.get("name"), case[0].tag) for case in suite] == [
        ("n>=40", "system-out"),
        ("n<40", "failure"),
        ("slope>=1", "error"),
    ]
    assert "1.441" in suite[2][0].get("message")
    assert suite[1][0].text == suite[1][0].get("message")
    assert "1.441" in suite[2][0].text
