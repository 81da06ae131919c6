"""Replacing the author-year citations of the methods with numbered references."""

import re
from collections.abc import Sequence
from dataclasses import replace

from calcheck.messages.references import REFERENCES
from calcheck.output.manuscript.model import Passage

_CITATION = "|".join(map(re.escape, sorted(REFERENCES, key=len, reverse=True)))
_CITATIONS = rf"(?:{_CITATION})(?:; (?:{_CITATION}))*"
_PATTERN = re.compile(
    rf"\((?P<alone>{_CITATIONS})\)|; (?P<last>{_CITATIONS})\)|(?P<narrative>{_CITATION})"
)


def number_citations(passages: Sequence[Passage]) -> tuple[list[Passage], list[str]]:
    """Return `passages` with citations such as `[1]`, and the references in order of first use."""
    numbers: dict[str, int] = {}

    def replace_citation(match: re.Match[str]) -> str:
        citations = match[str(match.lastgroup)].split("; ")
        cited = sorted(numbers.setdefault(citation, len(numbers) + 1) for citation in citations)
        prefix = ") " if match["last"] else ""
        if match["narrative"]:
            prefix = f"{citations[0].rpartition(' ')[0]} "
        return f"{prefix}[{', '.join(map(str, cited))}]"

    numbered = []
    for passage in passages:
        paragraphs = [
            _PATTERN.sub(replace_citation, item) if isinstance(item, str) else item
            for item in passage.paragraphs
        ]
        numbered.append(replace(passage, paragraphs=paragraphs))
    return numbered, list(map(_format_reference, numbers))


def _format_reference(citation: str) -> str:
    authors, _, year = citation.rpartition(" ")
    return f"{authors} ({year}). {REFERENCES[citation]}"
