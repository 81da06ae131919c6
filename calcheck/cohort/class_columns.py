"""Matching the classes of an outcome to their probability columns, by name."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from calcheck.cohort.columns.class_labels import ClassKey, parse_class_key, read_class_indices
from calcheck.cohort.columns.numbers import format_missing_setting
from calcheck.errors import CalcheckError
from calcheck.readers.column_spec import PLACEHOLDER, match_template, normalise_name
from calcheck.readers.table import Column
from calcheck.text import quote_value

_SEPARATOR = re.compile(r"[\W_]+")
# The boundaries of words and numbers. A point or a minus sign may belong to a number.
_BOUNDARY = re.compile(r"(?<=[\W_])|(?=[\W_])|(?<=\d)(?=\D)|(?<=\D)(?=\d)|(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class ClassMatcher:
    """Finds the class that a part of a column's name spells."""

    index_by_key: Mapping[ClassKey, int]
    index_by_letters: Mapping[str, int]

    @classmethod
    def from_names(cls, names: Sequence[str]) -> ClassMatcher:
        """Return the matcher of the classes `names`."""
        keys = list(map(parse_class_key, names))
        indices = defaultdict(list)
        for index, key in enumerate(keys):
            if isinstance(key, str):
                indices[normalise_name(key)].append(index)
        # A+ and A- have the same letters, so only their exact names match.
        by_letters = {text: found[0] for text, found in indices.items() if text and len(found) == 1}
        return cls({key: index for index, key in enumerate(keys)}, by_letters)

    def find_class(self, text: str) -> int | None:
        """Return the index of the class `text`, ignoring case, spacing and a number's format."""
        if (index := self.index_by_key.get(parse_class_key(text))) is not None:
            return index
        return self.index_by_letters.get(normalise_name(text))


def group_columns_by_class(
    texts_by_column: Mapping[str, str], matcher: ClassMatcher
) -> dict[int | None, list[str]]:
    """Return the columns of `texts_by_column` by the index of their class, or None without one."""
    columns = defaultdict(list)
    for column, text in texts_by_column.items():
        columns[matcher.find_class(text)].append(column)
    return dict(columns)


def find_templates(header: Sequence[str], classes: Sequence[str]) -> dict[str, int]:
    """Return each template that `header` fits for some of `classes`, with the number of those."""
    matcher, matched = ClassMatcher.from_names(classes), defaultdict(set)
    for name in filter(None, header):
        cuts = sorted({0, len(name), *(match.start() for match in _BOUNDARY.finditer(name))})
        for position, start in enumerate(cuts):
            for end in cuts[position + 1 :]:
                index = matcher.find_class(text := name[start:end])
                if index is not None and not _has_stray_separator(text, classes[index]):
                    matched[f"{name[:start]}{PLACEHOLDER}{name[end:]}"].add(index)
    return {template: len(indices) for template, indices in matched.items()}


def find_listed_template(listed: Sequence[str], classes: Sequence[str]) -> str | None:
    """Return a template that every `listed` column fits, and that names all `classes`."""
    for template, class_count in find_templates(listed, classes).items():
        if class_count == len(classes) and len(match_template(template, listed)) == len(listed):
            return template
    return None


def _has_stray_separator(text: str, class_name: str) -> bool:
    """Return whether `text` begins or ends in a separator that `class_name` lacks there."""
    return any(_SEPARATOR.match(text[i]) and text[i] != class_name[i] for i in (0, -1))


def match_class_columns(
    template: str, header: Sequence[str], outcome: Column, classes: Sequence[str]
) -> list[str]:
    """Return the column of `header` that `template` gives for each of `classes`."""
    texts = match_template(template, header)
    groups = group_columns_by_class(texts, ClassMatcher.from_names(classes))
    columns = []
    for index, name in enumerate(classes):
        found = groups.get(index, [])
        found = [column for column in found if texts[column] == name] or found
        expected = quote_value(template.replace(PLACEHOLDER, name))
        if not found:
            is_class = read_class_indices(outcome, classes) == index
            location = f" ({outcome.locate_row(int(is_class.argmax()))})" if is_class.any() else ""
            raise outcome.build_error(
                f"has the class {quote_value(name)}{location}, but there is no column {expected} "
                "with its probabilities. Add that column, or correct the name. If the value marks "
                f"a missing outcome, add {format_missing_setting(name)}."
            )
        if len(found) > 1 or header.count(found[0]) > 1:
            raise CalcheckError(f"Several columns could be {expected}. Rename all but one.")
        columns.append(found[0])
    return columns
