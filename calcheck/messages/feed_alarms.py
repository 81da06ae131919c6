"""The clause and the table cell of each alarm of the kind `feed`."""

from math import log2

from calcheck.messages.numbers import format_number, format_percent
from calcheck.results.monitor import Alarm
from calcheck.text import format_count, quote_value


def describe_feed_alarm(alarm: Alarm) -> str:
    """Return a clause on the feed `alarm`: what broke, in which subgroup, and when."""
    location = f" in {alarm.column} {quote_value(alarm.level)}" if alarm.column else ""
    if alarm.direction == "stale":
        age = format_feed_alarm_size(alarm)
        return f"the file has no rows since {alarm.onset}, so it is {age} out of date"
    span = f"from {alarm.onset} until {alarm.ended}" if alarm.ended else f"since {alarm.onset}"
    if alarm.direction == "outcomes_pending":
        return f"outcomes{location} look pending, as almost no events have been recorded {span}"
    fault, detail = _describe_fault(alarm)
    return f"{fault}{location} {span}{f' ({detail})' if detail else ''}"


def format_feed_alarm_size(alarm: Alarm) -> str:
    """Return the size of the feed `alarm` with its unit, for a table."""
    size = alarm.size or 0
    match alarm.direction:
        case "stale" | "outcomes_pending":
            return format_count(round(size), "day")
        case "volume":
            return f"rows x{format_number(size)}"
        case "score_shift" if is_spread_change(alarm):
            return f"spread x{format_number(alarm.spread_ratio)}"
        case "score_shift":
            return f"{size:+.1f} SD"
    return format_percent(size)


def is_spread_change(alarm: Alarm) -> bool:
    """Return whether the spread of the scores, rather than their mean, describes `alarm`."""
    if not alarm.spread_ratio:
        return False
    shift = abs(alarm.size or 0)  # An alarm needs about a shift of 1, or a doubled spread.
    return shift < abs(log2(alarm.spread_ratio))


def _describe_fault(alarm: Alarm) -> tuple[str, str]:
    """Return the subject and verb of the feed `alarm`, and any text on its size."""
    size, verb = alarm.size or 0, "were" if alarm.ended else "have been"
    share = "" if alarm.size in {None, 1} else f"{format_percent(size)} of "
    match alarm.direction:
        case "stopped":
            return "no rows arrived" if alarm.ended else "no rows have arrived", ""
        case "missing":
            return f"{share}predictions {verb} missing", ""
        case "stuck":
            return f"{share}predictions {verb} stuck on one value", ""
        case "outcomes_stopped":
            return f"{share}outcomes {verb} {'missing' if alarm.ended else 'overdue'}", ""
        case "duplicated":
            return f"rows {verb} loaded more than once", f"{format_percent(size)} are copies"
        case "volume":
            amount = "more" if size > 1 else "fewer"
            fault = f"far {amount} rows {'arrived' if alarm.ended else 'have arrived'}"
            return fault, f"{format_number(size)} times the usual number"
    if is_spread_change(alarm):
        amount = "more" if (alarm.spread_ratio or 1) > 1 else "less"
        ratio = format_number(alarm.spread_ratio)
        return f"predictions {verb} far {amount} varied", f"{ratio} times the usual spread"
    fault = f"predictions {verb} far {'higher' if size > 0 else 'lower'}"
    return fault, f"by {abs(size):.1f} standard deviations"
