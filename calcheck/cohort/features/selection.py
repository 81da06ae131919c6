"""Selecting a cohort's features: every usable column, or those that `covariate` names."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from calcheck import limits
from calcheck.cohort.cohort import Cohort, Imputations
from calcheck.cohort.columns.groups import parse_crossed_specs
from calcheck.cohort.columns.numbers import format_missing_setting
from calcheck.cohort.features import encoding, exclusion
from calcheck.cohort.features.leakage import LeakageTest
from calcheck.cohort.features.source import FeatureSource, concatenate_cells
from calcheck.cohort.imputed import list_imputation_rows, list_imputations
from calcheck.errors import CalcheckError
from calcheck.readers.column_spec import ColumnSpec, hide_ignored_names
from calcheck.readers.joined import format_event_time_name, format_key_name
from calcheck.readers.table import ColumnData
from calcheck.results.audit import ExcludedColumn, ExclusionReason
from calcheck.results.notes import Note
from calcheck.settings.fields import DataSettings, UpdateSettings
from calcheck.settings.names import format_setting, format_setting_name
from calcheck.stats.search.features import Feature
from calcheck.text import format_list, quote_value

_FEATURE_ROLES = {"model", "by", "centre", "covariate", "rule"}
EXCLUSION_PROBLEMS = {
    "identifier": "could identify patients, and results never hold identifiers",
    "free_text": "holds free text, which could identify patients",
    "time": "holds dates or times",
    "too_many_categories": f"has more than {limits.SUBGROUP_LEVELS} categories, the limit",
}
_MAX_STATUS_LEVELS = 20  # More categories with one outcome each are patients, not statuses.


def add_features(cohort: Cohort, settings: DataSettings, outcome_names: Collection[str]) -> Cohort:
    """Return `cohort` with the features that `settings` select, encoded alike in all imputations.

    `outcome_names` are the columns of a joined table of outcomes.
    """
    source = _list_sources(cohort)[0]
    names, is_categorical = source.table.names, _find_covariates(source, settings)
    indices = list(is_categorical) or _find_spare_columns(source, settings)
    classifier = _Classifier(cohort, LeakageTest.from_cohort(cohort))
    results: dict[int, Feature | ExclusionReason] = {}
    for index in () if is_categorical else indices:
        if reason := classifier.classify_name(names[index], outcome_names):
            results[index] = reason
    unread = [index for index in indices if index not in results]
    _require_few_columns(len(unread))
    # An audit searches any column that the user names, but an update must not read the outcome.
    is_update = isinstance(settings, UpdateSettings) and settings.method == "multicalibration"
    cells_by_index = _read_cells(cohort, unread, settings)
    for index, cells in cells_by_index.items():
        if not is_categorical:
            results[index] = classifier.encode_spare(names[index], cells)
            continue
        result = classifier.encode_named(names[index], cells, is_categorical=is_categorical[index])
        is_revealed = (
            is_update and isinstance(result, Feature) and classifier.leakage.is_revealed_by(result)
        )
        results[index] = "reveals_outcome" if is_revealed else result
    ordered = [(names[index], results[index]) for index in indices if index in results]
    features = [result for _, result in ordered if isinstance(result, Feature)]
    excluded = [ExcludedColumn(column=n, reason=r) for n, r in ordered if isinstance(r, str)]
    cells_by_name = {names[index]: cells for index, cells in cells_by_index.items()}
    return _set_features(_declare_strays(cohort, features, cells_by_name), features, excluded)


def add_fitted_features(
    cohort: Cohort, settings: DataSettings, fitted: Sequence[Feature]
) -> Cohort:
    """Return the test data `cohort` with those `fitted` features that it has, read by `settings`.

    No column is excluded: an update needs its inputs, even if one is constant in these rows.
    """
    names = _list_sources(cohort)[0].table.names
    fitted_by_index = {
        index: feature
        for feature in fitted
        for index in ColumnSpec("covariate", feature.name).find_candidates(names)[:1]
    }
    cells_by_index = _read_cells(cohort, list(fitted_by_index), settings)
    encoded = (
        encoding.encode_like(fitted_by_index[i], cells) for i, cells in cells_by_index.items()
    )
    features = list(filter(None, encoded))
    cells_by_name = {fitted_by_index[i].name: cells for i, cells in cells_by_index.items()}
    return _set_features(_declare_strays(cohort, features, cells_by_name), features, [])


def _list_sources(cohort: Cohort) -> list[FeatureSource]:
    return [part.feature_source for part in list_imputations(cohort) if part.feature_source]


def _read_cells(
    cohort: Cohort, indices: list[int], settings: DataSettings
) -> dict[int, ColumnData]:
    """Return each readable column at `indices`, in the rows of all imputations of `cohort`."""
    parts = [source.read_cells(indices, settings.missing) for source in _list_sources(cohort)]
    readable = [index for index in indices if all(index in part for part in parts)]
    return {index: concatenate_cells([part.pop(index) for part in parts]) for index in readable}


@dataclass(frozen=True)
class _Classifier:
    """Encodes a column of `cohort` as a feature, or gives the reason to exclude it."""

    cohort: Cohort
    leakage: LeakageTest

    def classify_name(self, name: str, outcome_names: Collection[str]) -> ExclusionReason | None:
        if name == self.cohort.input.id or exclusion.has_identifier_name(name):
            return "identifier"
        return "reveals_outcome" if name in outcome_names else None

    def encode_spare(self, name: str, cells: ColumnData) -> Feature | ExclusionReason:
        result = self._encode(name, cells, is_categorical=False)
        if result == "constant":
            return result
        if isinstance(result, str):
            return "reveals_outcome" if self._is_outcome_status(name, cells, result) else result
        is_numeric = result.categories is None
        if is_numeric and exclusion.has_time_numbers(name, result.values):
            is_revealed = self.leakage.is_revealed_by_mask(name, cells.is_missing)
            return "reveals_outcome" if is_revealed else "time"
        if is_numeric and exclusion.has_identifier_numbers(result.values, self.cohort):
            return "identifier"
        if self.leakage.is_revealed_by(result):
            return "reveals_outcome"
        return exclusion.classify_duration_name(name, self.cohort.input.outcome or "") or result

    def encode_named(
        self, name: str, cells: ColumnData, *, is_categorical: bool
    ) -> Feature | ExclusionReason:
        result = self._encode(name, cells, is_categorical=is_categorical)
        if isinstance(result, str) and result in EXCLUSION_PROBLEMS:
            raise CalcheckError(
                f"Column {quote_value(name)} ({format_setting('covariate')}) "
                f"{EXCLUSION_PROBLEMS[result]}. Give a column of numbers or of a few categories."
            )
        return result

    def _encode(
        self, name: str, cells: ColumnData, *, is_categorical: bool
    ) -> Feature | ExclusionReason:
        if exclusion.is_constant(cells):
            return "constant"
        if exclusion.has_time_text(cells):
            return "time"
        if not is_categorical and encoding.is_measurement(name, cells):
            return encoding.encode_measurement(name, cells)
        if (feature := encoding.encode_categories(name, cells)) is None:
            return exclusion.classify_many_values(cells, self.cohort)
        return exclusion.classify_labels(feature, self.cohort) or feature

    def _is_outcome_status(self, name: str, cells: ColumnData, reason: ExclusionReason) -> bool:
        """Return whether `cells`, which are already excluded for `reason`, reveal the outcome."""
        if self.leakage.is_revealed_by_mask(name, cells.is_missing):
            return True
        if reason != "identifier" or len(cells.text_by_key) > _MAX_STATUS_LEVELS:
            return False
        feature = encoding.encode_categories(name, cells)
        return feature is not None and self.leakage.is_revealed_by(feature)


def _find_covariates(source: FeatureSource, settings: DataSettings) -> dict[int, bool]:
    """Return, by index, whether each column of `settings.covariate` is declared categorical."""
    is_categorical = {}
    for text in settings.covariate:
        specs = parse_crossed_specs(text, source.table.names, "covariate")
        if len(specs) > 1 or specs[0].cuts:
            columns = format_setting("covariate", [spec.column for spec in specs])
            raise CalcheckError(
                f"{format_setting_name('covariate')} {quote_value(text)}: the search chooses its "
                f"own cut points and combinations. Give {columns}."
            )
        index = ColumnSpec("covariate", specs[0].column).find_candidates(source.table.names)[0]
        is_categorical[index] = specs[0].is_categorical
    return is_categorical


def _find_spare_columns(source: FeatureSource, settings: DataSettings) -> list[int]:
    """Return the indices of the columns that have no role, and that a condition can name."""
    declared = [*settings.ignore, *filter(None, [settings.model_column, settings.encounter])]
    declared += settings.join if len(settings.join) == 1 else []  # One of several may be a site.
    names = hide_ignored_names(source.table.names, declared)
    hidden = {"", format_key_name(settings), format_event_time_name(settings)}
    spare_roles = _FEATURE_ROLES if settings.id else {*_FEATURE_ROLES, "id"}  # Name a detected one.
    for role, role_names in source.names_by_role.items():
        hidden.update(() if role in spare_roles else role_names)
    return [i for i, name in enumerate(names) if name not in hidden and names.count(name) == 1]


def _require_few_columns(column_count: int) -> None:
    if column_count > limits.FEATURES:
        raise CalcheckError(
            f"There are {column_count:,} columns to search, and the limit is {limits.FEATURES:,}. "
            f"Choose some with {format_setting('covariate')}."
        )


def _declare_strays(
    cohort: Cohort, features: list[Feature], cells_by_name: dict[str, ColumnData]
) -> Cohort:
    """Return `cohort` with the stray texts of its numeric `features` as missing-value codes."""
    strays = {
        feature.name: encoding.list_stray_texts(cells)
        for feature in features
        if feature.categories is None and (cells := cells_by_name[feature.name]).text_by_key
    }
    if not strays:
        return cohort
    codes = [f"{name}={text}" for name, texts in strays.items() for text in texts]
    message = (
        f"Text among the numbers of {format_list(map(quote_value, strays))} was searched as "
        f"missing. To test such a column in {format_setting('where')}, declare its text as "
        f"missing too, with {format_missing_setting(codes)}."
    )
    notes = [*cohort.notes, Note("text_as_missing", message)]
    return replace(cohort, notes=notes, missing_codes=[*cohort.missing_codes, *codes])


def _set_features(
    cohort: Cohort, features: list[Feature], excluded: list[ExcludedColumn]
) -> Cohort:
    """Return `cohort` with `features`, whose rows are those of all its imputations."""

    def attach_features(part: Cohort, selected: list[Feature]) -> Cohort:
        return replace(part, features=selected, excluded_columns=excluded, feature_source=None)

    if (imputed := cohort.imputed) is None:
        return attach_features(cohort, features)
    cohorts = [
        attach_features(part, [feature.select_rows(rows) for feature in features])
        for part, rows in zip(imputed.cohorts, list_imputation_rows(cohort), strict=True)
    ]
    imputations = Imputations(cohorts, lambda: attach_features(imputed.read_stacked(), features))
    return replace(attach_features(cohort, cohorts[0].features), imputed=imputations)
