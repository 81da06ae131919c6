"""Formatting of numbers, intervals, percentages and natural frequencies."""

from math import floor, log10

from calcheck.stats.estimate import Estimate

_ROUNDING_ERROR = 1e-9


def format_number(value: float | None, decimals: int = 2) -> str:
    """Return `value` rounded to `decimals`, without a sign on zero, or "n/a" for None."""
    if value is None:
        return "n/a"
    return f"{value:.3g}" if abs(value) >= 1e5 else f"{value:z.{decimals}f}"


def choose_decimals(estimate: Estimate, min_decimals: int) -> int:
    """Return `min_decimals`, or more to show `estimate` as non-zero and with distinct limits."""
    magnitude = max(abs(value or 0) for value in vars(estimate).values())
    if _ROUNDING_ERROR < magnitude < 10**-min_decimals:
        min_decimals = 1 - floor(log10(magnitude))
    if estimate.lower is None or estimate.upper is None or estimate.upper <= estimate.lower:
        return min_decimals
    half_width = (estimate.upper - estimate.lower) / 2
    return max(min_decimals, min(-floor(log10(half_width)), min_decimals + 2))


def format_interval(estimate: Estimate, decimals: int) -> str:
    """Return the limits of `estimate` rounded to `decimals`, such as `0.81 to 0.95`."""
    if estimate.lower is None or estimate.upper is None:
        return "n/a"
    return f"{format_number(estimate.lower, decimals)} to {format_number(estimate.upper, decimals)}"


def format_estimate(estimate: Estimate, min_decimals: int = 2) -> str:
    """Return `estimate` with at least `min_decimals`, such as `0.88 (0.81 to 0.95)`."""
    if estimate.estimate is None:
        return "n/a"
    decimals = choose_decimals(estimate, min_decimals)
    return f"{format_number(estimate.estimate, decimals)} ({format_interval(estimate, decimals)})"


def format_frequencies(*proportions: float) -> tuple[list[str], str]:
    """Return `proportions` as distinguishable counts, and their denominator, such as "1,000"."""
    largest = max(map(abs, proportions))
    denominator = _choose_denominator(largest)
    decimals = _count_decimals(denominator * largest, minimum=0)
    options = [
        [format_number(denominator * value, decimals + extra) for value in proportions]
        for extra in range(3)
    ]
    texts = next((option for option in options if len(set(option)) == len(option)), options[0])
    return texts, f"{denominator:,}"


def format_frequency(proportion: float, *, reference: float = 0) -> str:
    """Return `proportion` as in `4.2 in 100`, with the denominator of a larger `reference`."""
    denominator = _choose_denominator(max(abs(proportion), reference))
    count = denominator * proportion
    return f"{format_number(count, _count_decimals(count, minimum=0))} in {denominator:,}"


def _choose_denominator(proportion: float) -> int:
    return 100 if proportion >= 0.01 else 1_000 if proportion >= 0.001 else 100_000


def _count_decimals(value: float, *, minimum: int) -> int:
    """Return the decimals that show two significant digits of `value`, ignoring rounding error."""
    return max(minimum, 1 - floor(log10(abs(value)))) if abs(value) > _ROUNDING_ERROR else minimum


def format_percent(proportion: float | None) -> str:
    """Return an estimated `proportion` as a percentage with two significant digits, or "n/a"."""
    if proportion is None:
        return "n/a"
    return f"{format_number(100 * proportion, _count_decimals(100 * proportion, minimum=1))}%"


def format_percent_range(low: float, high: float) -> str:
    """Return the user-specified proportions `low` and `high`, as in `5% to 20%`."""
    return f"{format_exact_percent(low)} to {format_exact_percent(high)}"


def format_optional_count(count: int | None) -> str:
    """Return `count` with thousands separators, or "n/a" for None."""
    return "n/a" if count is None else f"{count:,}"


def format_exact_percent(proportion: float) -> str:
    """Return a user-specified `proportion`, such as a threshold, as an unrounded percentage."""
    return f"{100 * proportion:g}%"


def format_event_fraction(event_count: int | None, row_count: int) -> str:
    """Return `event_count` over `row_count`, as in `12/340`, or `-/3` if it is withheld."""
    return f"{'-' if event_count is None else format(event_count, ',')}/{row_count:,}"
