"""Notes on what the disclosure pass withheld."""

from collections.abc import Sequence

from calcheck.messages.numbers import format_exact_percent
from calcheck.results.notes import Note
from calcheck.settings.names import format_setting
from calcheck.stats.risk_groups import MIN_GROUP_PATIENT_COUNT
from calcheck.text import format_list

_SMALL_GROUP = f"fewer than {MIN_GROUP_PATIENT_COUNT} patients"
_TOTALS_WITHHELD = (
    "Its events, and the measures that would give them away, are withheld or rounded. "
    f"Subtracting them from other totals would reveal those of {_SMALL_GROUP}."
)


MODEL_WITHHELD = Note(
    "withheld_with_similar_model",
    "Its measures are withheld. Its predictions differ from an earlier model's for "
    f"{_SMALL_GROUP}, so subtraction would reveal their outcomes. Assess it in a run of its own.",
    "warning",
)
SIMILAR_IN_SUBGROUP = Note(
    "withheld_with_similar_model",
    "Its measures are withheld. Subtracting an earlier model's would reveal the outcomes of "
    f"{_SMALL_GROUP}, for whom the predictions differ.",
)
JOINT_WITHHELD = Note(
    "joint_withheld",
    "Joint measures are withheld where a target's are. By subtraction, they would reveal the "
    f"outcomes of {_SMALL_GROUP}.",
)
RULE_WITHHELD = Note(
    "rule_withheld",
    "Its accuracy and net benefit are withheld. Alone or by subtraction, they would reveal the "
    f"outcomes of {_SMALL_GROUP}.",
)
RANGE_WITHHELD = Note(
    "risk_range_withheld",
    "The events and O:E ratio of the risk range are withheld. By subtraction, they would reveal "
    f"the outcomes of {_SMALL_GROUP}.",
)
SEGMENT_WITHHELD = Note(
    "curve_segment_withheld",
    f"The curve is not given where it rests on {_SMALL_GROUP} who have many rows or much weight.",
    "detail",
)
LEVELS_MERGED = Note(
    "levels_merged",
    f"Some levels of the curve are merged, so that no subtraction reveals {_SMALL_GROUP}.",
    "detail",
)
RISK_GROUPS_MERGED = Note(
    "risk_groups_merged",
    f"Some risk groups are merged, so that no subtraction reveals {_SMALL_GROUP}. The ECE uses the "
    "groups before merging.",
    "detail",
)


def build_subgroup_withheld_note() -> Note:
    """Return the warning for a subgroup whose totals would disclose a smaller one's."""
    return Note(
        "withheld_with_small_subgroup",
        f"{_TOTALS_WITHHELD} To see them, merge the smallest level with another or remove its "
        f"rows. If two {format_setting('by')} columns nearly coincide, use one of them.",
        "warning",
    )


def build_period_withheld_note() -> Note:
    """Return the note for a period whose totals would disclose a smaller one's."""
    return Note(
        "withheld_with_small_period",
        f"{_TOTALS_WITHHELD} To see them, use a longer {format_setting('every')}, or wait until "
        "the smallest period has more.",
    )


def build_thresholds_withheld_note(thresholds: Sequence[float]) -> Note:
    """Return the note for the `thresholds` at which accuracy and net benefit are withheld."""
    return Note(
        "threshold_withheld",
        f"Accuracy and net benefit at {format_list(map(format_exact_percent, thresholds))} are "
        f"withheld. Alone or by subtraction, they would reveal the outcomes of {_SMALL_GROUP}.",
    )
