"""Running `assess` on a layout, and following the hints of its refusals."""

import json
import re
import shlex

from typer.testing import CliRunner

from calcheck.cli.app import build_app

# These declare that a detector is mistaken, which is false of every trap.
OVERRIDES = {"--ignore", "--complete-follow-up", "--encounter-outcome", "--no-detect-id"}
FLAG_PATTERN = re.compile(r"""(--[a-z][a-z-]+)(?:[ =]((?:'[^']*'|"[^"]*")+|(?!--)[^\s,;]+))?""")
PLACEHOLDERS = {"T", "COL", "COLUMN", "DURATION", "EXPR", "FILE", "VALUE"}
# A flag before one of these words is mentioned without a value.
CONNECTIVES = {
    "a",
    "is",
    "in",
    "to",
    "and",
    "or",
    "if",
    "as",
    "with",
    "names",
    "needs",
    "must",
    "for",
}
MAX_HINT_DEPTH = 3


def run_assess(path, flags):
    """Return the process of `assess` on `path` with `flags`, in which None means no value."""
    words = [flag if value is None else f"{flag}={value}" for flag, value in flags.items()]
    arguments = ["assess", str(path), *words, "--json", "--no-plots", "--draws=100"]
    return CliRunner().invoke(build_app("assess"), arguments)


def classify_process(process, layout):
    """Return "right", "wrong", "refused" or "crashed" for a `process` that read `layout`."""
    if process.exit_code != 0:
        return "refused" if process.exit_code == 2 else "crashed"
    models = json.loads(process.stdout)["models"]
    is_right = all(any(truth.matches(model) for truth in layout.truths) for model in models)
    return "right" if is_right else "wrong"


def extract_hints(message, remedy):
    """Return the flags of each command that `message` suggests, apart from `OVERRIDES`.

    Adjacent flags form one command. A placeholder takes its value from `remedy`, as a user
    would supply it, and a command with a placeholder that `remedy` lacks is omitted.
    """
    message, hints, previous_end = " ".join(message.split()), [], None
    for match in FLAG_PATTERN.finditer(message):
        flag, value = match[1], match[2]
        if flag in OVERRIDES or value is None or value in CONNECTIVES:
            continue
        gap = message[previous_end : match.start()].strip(" ,") if previous_end else None
        if gap not in {"", "and", "with"} or flag in hints[-1]:
            hints.append({})
        (value,) = shlex.split(value.rstrip(".:)"))
        hints[-1][flag] = remedy.get(flag, value) if value in PLACEHOLDERS else value
        # A full stop ends the command.
        previous_end = None if match[2].endswith(".") else match.end()
    return [hint for hint in hints if PLACEHOLDERS.isdisjoint(hint.values())]


def follow_hints(path, layout, flags, message, depth=1):
    """Yield (flags, process) at the end of each chain of hints that starts from `message`."""
    for hint in extract_hints(message, layout.flags | (layout.remedy or {})):
        suggested = flags | hint
        if list(map(str, suggested.values())) == list(map(str, flags.values())):
            continue  # The message quotes the user's own flag.
        process, chains = run_assess(path, suggested), []
        if process.exit_code == 2 and depth < MAX_HINT_DEPTH:
            chains = list(follow_hints(path, layout, suggested, process.stderr, depth + 1))
        # If no flags can repair the file, a further refusal is the right end of a chain.
        if chains or process.exit_code != 2 or layout.remedy is not None:
            yield from chains or [(suggested, process)]
