"""The notes that explain or qualify a result."""

from dataclasses import dataclass, replace
from typing import Literal

Severity = Literal["critical", "warning", "info", "detail"]
"""From the most urgent: the result is probably meaningless; it may mislead; it is worth knowing;
it only explains a gap in result.json."""


@dataclass(frozen=True)
class Note:
    """A message about a result, with a stable `code` for programs."""

    code: str
    message: str
    severity: Severity = "info"

    @property
    def undermines(self) -> bool:
        """Whether the severity is critical or warning, so that the result may mislead."""
        return self.severity in {"critical", "warning"}

    def prefix_subject(self, subject: str) -> Note:
        """Return this note with `subject` and a colon before its message."""
        return replace(self, message=f"{subject}: {self.message}")
