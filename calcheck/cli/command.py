"""The Typer command class: strict parsing of flags, and help with the common options first."""

import textwrap
from collections import Counter
from typing import Any

from typer.core import TyperCommand

from calcheck.cli.exits import REFUSED
from calcheck.settings.fields import COMMAND_SETTINGS
lazy from calcheck.cli.stale_results import remove_stale_pass_after_refusal

_COMMON_OPTIONS = {
    "assess": ["outcome", "prediction", "event", "threshold", "by", "gate", "out"],
    "audit": ["outcome", "prediction", "covariate", "tolerance", "threshold", "fail_on_finding"],
    "recalibrate": ["outcome", "prediction", "event", "method", "test", "out"],
    "apply": ["prediction", "scale", "output"],
    "samplesize": ["prevalence", "auc", "threshold", "slope_width", "n"],
    "monitor": ["outcome", "prediction", "time", "every", "by", "outcome_delay", "fail_on_alarm"],
    "export": ["to", "prediction", "output"],
    "init": ["outcome", "prediction", "event"],
}
_INDENT = " " * 26  # Room for most flags with their value; a longer one gets a line of its own.


class Command(TyperCommand):
    """A command with its own help layout, as Typer's tables truncate long flags at 80 columns."""

    def parse_args(self, ctx: Any, args: list[str]) -> Any:
        """Parse `args`, and refuse a repeated single-valued flag: Typer keeps only its last."""
        try:
            remaining_args = super().parse_args(ctx, args.copy())
            if not ctx.resilient_parsing:  # Shell completion parses unfinished commands.
                self._require_single_values(ctx, args)
        except Exception as error:
            if getattr(error, "exit_code", None) == REFUSED:
                self._remove_stale_pass(ctx, args)
            raise
        return remaining_args

    def _require_single_values(self, ctx: Any, args: list[str]) -> None:
        *_, occurrences = self.make_parser(ctx).parse_args(args.copy())
        for parameter, count in Counter(occurrences).items():
            if count > 1 and not parameter.multiple:
                _reject_repetition(ctx, parameter, count, args)

    def _remove_stale_pass(self, ctx: Any, args: list[str]) -> None:
        """Find the output paths among `args` that could not be parsed in full."""
        if "junit" in COMMAND_SETTINGS.get(name := str(self.name), []):
            ctx.resilient_parsing = ctx.ignore_unknown_options = True
            flags, *_ = self.make_parser(ctx).parse_args(args.copy())
            remove_stale_pass_after_refusal(name, flags)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Write the arguments and options of `ctx` to `formatter`, under their section headings."""
        common_names = _COMMON_OPTIONS.get(self.name or "", [])
        parameters: dict[Any, Any] = {
            parameter.name: parameter for parameter in self.get_params(ctx)
        }
        sections: dict[str, list[Any]] = {
            "Arguments": [],
            "Everyday options": [parameters.pop(name) for name in common_names],
        }
        for parameter in parameters.values():
            is_argument = parameter.param_type_name == "argument"
            title = "Arguments" if is_argument else getattr(parameter, "rich_help_panel", None)
            sections.setdefault(title or "Help", []).append(parameter)
        for title, members in sections.items():
            if members:
                formatter.write(f"\n{title}:\n")
            for parameter in members:
                formatter.write(
                    _format_entry(_format_usage(parameter), parameter.help or "", formatter.width)
                )

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        """Write the example to `formatter` on one line, so that it can be pasted."""
        formatter.write(f"\n{self.epilog}\n")


def _reject_repetition(ctx: Any, option: Any, count: int, args: list[str]) -> None:
    """Fail unless `option` is a Boolean flag that `args` repeats with the same value."""
    name = option.opts[0]
    if not option.is_flag:
        ctx.fail(
            f"{name} is given {count} times, but it takes one value. "
            "Keep one, and run the command again for each other value."
        )
    if name in args and (negations := set(option.secondary_opts) & set(args)):
        ctx.fail(f"{name} contradicts {negations.pop()}. Keep one.")


def _format_usage(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return str(parameter.metavar or parameter.name.upper())
    flags = ", ".join([*parameter.opts, *parameter.secondary_opts])
    return flags if parameter.is_flag else f"{flags} {parameter.metavar or 'VALUE'}"


def _format_entry(usage: str, description: str, width: int) -> str:
    prefix = f"  {usage}  "
    lines = textwrap.wrap(description, width - len(_INDENT), break_on_hyphens=False)
    start = prefix.ljust(len(_INDENT)) if len(prefix) <= len(_INDENT) else f"  {usage}\n{_INDENT}"
    return start + f"\n{_INDENT}".join(lines) + "\n"
