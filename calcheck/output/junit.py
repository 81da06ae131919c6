"""Gates as JUnit XML, for CI systems."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from calcheck.output.sections.gates import format_check_value
from calcheck.results.gates import Gate
from calcheck.text import strip_control_characters

# JUnit's "skipped" would show an inconclusive gate as green, although the job exits with 3.
_TAG_BY_VERDICT = {"fail": "failure", "inconclusive": "error"}


def render_junit_xml(gates: Sequence[Gate]) -> bytes:
    """Return a JUnit XML document with one test case for each of `gates`."""
    verdicts = [gate.verdict for gate in gates]
    attributes = {
        "name": "calcheck",
        "tests": str(len(gates)),
        "failures": str(verdicts.count("fail")),
        "errors": str(verdicts.count("inconclusive")),
    }
    root = Element("testsuites", attributes)
    suite = SubElement(root, "testsuite", attributes)
    for gate in gates:
        case = SubElement(
            suite, "testcase", classname="calcheck", name=strip_control_characters(gate.expression)
        )
        lines = [
            strip_control_characters(
                f"{check.verdict}: {check.subject}: {format_check_value(check)}"
            )
            for check in gate.checks
        ]
        if gate.reason:
            lines.insert(0, f"{gate.verdict}: {gate.reason}")
        if gate.verdict in _TAG_BY_VERDICT:
            message = next(line for line in lines if line.startswith(gate.verdict))
            element = SubElement(
                case, _TAG_BY_VERDICT[gate.verdict], type=gate.verdict, message=message
            )
            element.text = "\n".join(lines)  # GitLab shows the body, and not the message.
        SubElement(case, "system-out").text = "\n".join(lines)
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
