"""A replay as a test: a table for people, and JUnit XML for a build server."""

from collections import Counter
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from edge_intox.replay.batch import Result, Verdict
from edge_intox.views.text import counted, printable

JUNIT_TAGS = {Verdict.NOT_MET: "failure", Verdict.ERROR: "error", Verdict.NO_EXPECTATION: "skipped"}


def tally(results: Sequence[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
    return f"{counted(len(results), 'recording')}: {verdicts}"


def table(results: Sequence[Result]) -> str:
    rows = [("Result", "Expected", "State", "Alarms", "Driver", "Recording"), *map(_row, results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
    return "\n".join([*lines, "", tally(results)])


def junit(results: Sequence[Result]) -> bytes:
    counts = Counter(result.verdict for result in results)
    suites = ElementTree.Element("testsuites")
    ElementTree.SubElement(
        suites,
        "testsuite",
        name="edge-intox replay",
        tests=str(len(results)),
        failures=str(counts[Verdict.NOT_MET]),
        errors=str(counts[Verdict.ERROR]),
        skipped=str(counts[Verdict.NO_EXPECTATION]),
    ).extend(_test_cases(results))
    ElementTree.indent(suites)
    return bytes(ElementTree.tostring(suites, "utf-8", xml_declaration=True)) + b"\n"


def _row(result: Result) -> tuple[str, ...]:
    case, summary = result.case, result.summary
    return (
        result.verdict.upper() if result.fault else result.verdict,
        " or ".join(case.expected),
        summary.state if summary else "",
        str(summary.alarms) if summary else "",
        (summary.driver if summary else case.driver) or "",
        printable(case.name),
    )


def _test_cases(results: Sequence[Result]) -> Iterator[ElementTree.Element]:
    """XML cannot hold control characters, so names and messages are made printable."""
    for result in results:
        name = printable(result.case.name)
        element = ElementTree.Element("testcase", classname="edge-intox.replay", name=name)
        if tag := JUNIT_TAGS.get(result.verdict):
            ElementTree.SubElement(element, tag, message=printable(result.fault or result.verdict))
        if summary := result.summary:
            facts = f"{summary.state}: {', '.join(summary.reasons)}. Basis: {summary.basis}."
            ElementTree.SubElement(element, "system-out").text = facts
        yield element
