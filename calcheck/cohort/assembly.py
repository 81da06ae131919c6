"""Running the stages of row selection, and assembling their result into a cohort."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from calcheck.cohort.class_layout import detect_classes
from calcheck.cohort.cohort import Cohort, require_one_target
from calcheck.cohort.columns.imputations import ImputationStack, read_imputation_stack
from calcheck.cohort.description import describe_reading
from calcheck.cohort.detectors.base import Evidence, run_detectors
from calcheck.cohort.detectors.registry import select_detectors
from calcheck.cohort.features.source import FeatureSource
from calcheck.cohort.imputed import build_imputed_cohort
from calcheck.cohort.stages.assemble import assemble_cohort
from calcheck.cohort.stages.exclude import SelectedRows, exclude_rows
from calcheck.cohort.stages.join import add_unmatched_outcomes, add_unscored_lags, open_joined_table
from calcheck.cohort.stages.label import label_rows
from calcheck.cohort.stages.load import (
    has_outcome_column,
    list_load_requests,
    list_prediction_specs,
    load_rows,
)
from calcheck.cohort.stages.resolve import has_plain_prediction, resolve_targets
from calcheck.cohort.target_layout import TargetLayout, require_model_limit
from calcheck.errors import CalcheckError
from calcheck.readers.column_spec import ColumnSpec, require_ignored_columns
from calcheck.readers.joined import JoinedTable
from calcheck.readers.memory import MemoryTable
from calcheck.readers.source import open_source
from calcheck.readers.table import ColumnKind, Table
from calcheck.settings.fields import DataSettings, OutputSettings
lazy from calcheck.cohort.columns.survey import compute_filter_factors
lazy from calcheck.cohort.features.characteristics import add_described_columns
lazy from calcheck.cohort.features.imputed_cells import mark_imputed_cells
lazy from calcheck.cohort.features.selection import add_features, add_fitted_features
lazy from calcheck.cohort.filter_totals import add_filtered_rows
lazy from calcheck.cohort.stages.filter import FilteredRows, filter_rows
lazy from calcheck.cohort.stages.unstack import unstack_models
lazy from calcheck.cohort.versions import add_versions
lazy from calcheck.stats.search.features import Feature

type _StageRunner = Callable[..., Cohort]  # `_run_stages`, with the source's details bound.


def read_cohort(
    path: str,
    settings: DataSettings,
    *,
    needs_outcome: bool = True,
    outcomes: MemoryTable | None = None,
    reads_features: bool = False,
    fitted_features: Sequence[Feature] | None = None,
    reads_versions: bool = False,
) -> Cohort:
    """Return the cohort that `settings` select from the file at `path`, or `-` for standard input.

    `outcomes` is an in-memory table to join. Unless `needs_outcome`, the outcome is optional.
    `reads_features`, `fitted_features` and `reads_versions` are as in `build_cohort`.
    """
    specs = (
        [ColumnSpec("outcome", name) for name in settings.outcome or [None]]
        if needs_outcome
        else []
    )
    specs += list_prediction_specs(settings)
    source = open_source(path)
    with open_joined_table(source, specs, settings, outcomes) as table:
        cohort = build_cohort(
            table,
            settings,
            name=source.name,
            sha256=source.sha256,
            needs_outcome=needs_outcome,
            reads_features=reads_features,
            fitted_features=fitted_features,
            reads_versions=reads_versions,
        )
    labels = [label for grouping in cohort.groupings for label in grouping.categories]
    labels += [label for covariate in cohort.covariates for label in covariate.categories or ()]
    labels += [label for feature in cohort.features for label in feature.categories or ()]
    labels += cohort.classes.names if cohort.classes else []
    encoding_notes = [] if all(map(str.isascii, labels)) else source.encoding_notes
    return replace(cohort, notes=[*cohort.notes, *source.notes, *encoding_notes])


def build_cohort(
    table: Table,
    settings: DataSettings,
    *,
    name: str,
    sha256: str | None = None,
    needs_outcome: bool = True,
    reads_features: bool = False,
    fitted_features: Sequence[Feature] | None = None,
    reads_versions: bool = False,
) -> Cohort:
    """Return the cohort that `settings` select from `table`, whose source has `name` and `sha256`.

    Unless `needs_outcome`, the outcome column is optional. With `reads_features`, the cohort has
    `features` for a search instead of `covariates`, and a missing value in one drops no row.
    For test data, `fitted_features` then replaces the selection of columns. With `reads_versions`,
    `model_column` labels the rows of the timeline, and is not unstacked.
    """
    require_ignored_columns(table.names, settings.ignore, name)
    filtered = _filter_rows(Evidence(table, settings, name), needs_outcome=needs_outcome)
    kept = filtered.view if filtered else table
    has_outcome = needs_outcome or has_outcome_column(Evidence(kept, settings, name))
    filter_factors: dict[int, float] = {}
    if filtered and (settings.strata or settings.psu):
        filter_factors = compute_filter_factors(Evidence(table, settings, name), filtered.view.rows)
    run_stages = partial(
        _run_stages,
        filter_factors=filter_factors,
        name=name,
        sha256=sha256,
        has_outcome=has_outcome,
        reads_features=reads_features,
        reads_versions=reads_versions,
    )
    build_layout = partial(
        _build_unstacked_cohort,
        run_stages=run_stages,
        has_outcome=has_outcome,
        unstacks=not reads_versions,
    )
    build = partial(_build_resolved_cohort, build=build_layout, name=name)
    cohort = build(kept, settings)
    if isinstance(table, JoinedTable):
        if filtered:
            table.restrict_summary(filtered.view.rows)
        is_counted = settings.count or settings.total
        if table.has_shared_outcomes and settings.detect_id and not (cohort.input.id or is_counted):
            # Predictions that share an outcome row are not independent, whatever the key is called.
            cohort = build(kept, replace(settings, id=table.key_name))
        cohort = cohort.update_ledgers(partial(add_unmatched_outcomes, table=table))
        cohort = add_unscored_lags(cohort, table, settings)
    if filtered:
        add_rows = partial(add_filtered_rows, filtered=filtered, settings=settings)
        cohort = cohort.update_ledgers(add_rows)
    if reads_features:
        require_one_target(cohort, "A search, by audit or multicalibration,")
    if reads_features and fitted_features is not None:
        cohort = add_fitted_features(cohort, settings, fitted_features)
    elif reads_features:
        outcome_names = table.outcome_names if isinstance(table, JoinedTable) else []
        cohort = add_features(cohort, settings, outcome_names)
    read_as = describe_reading(cohort.input, settings, cohort.layout)
    return replace(cohort, input=replace(cohort.input, read_as=read_as))


def _filter_rows(evidence: Evidence, *, needs_outcome: bool) -> FilteredRows | None:
    table, settings, name = evidence.table, evidence.settings, evidence.source_name
    if not settings.where:
        return None
    # The columns of several targets cannot be prefetched. Any other error is raised again later.
    with suppress(CalcheckError):
        requests = list_load_requests(evidence, has_outcome=needs_outcome)
        return filter_rows(table, settings, name, requests)
    return filter_rows(table, settings, name)


def _build_resolved_cohort(
    table: Table,
    settings: DataSettings,
    *,
    build: Callable[[Evidence, TargetLayout | None], Cohort],
    name: str,
) -> Cohort:
    """Apply `build` to `table`, with the targets that `settings` declare or the columns show."""
    layout, settings = resolve_targets(Evidence(table, settings, name))
    evidence = Evidence(table, settings, name)
    if layout is None and not has_plain_prediction(evidence):
        layout = detect_classes(evidence)
    try:
        return build(evidence, layout)
    except CalcheckError:
        # Looking for classes only now spares a binary outcome a second pass.
        if layout or not (layout := detect_classes(evidence)):
            raise
    return build(evidence, layout)


def _build_unstacked_cohort(
    evidence: Evidence,
    layout: TargetLayout | None,
    run_stages: _StageRunner,
    *,
    has_outcome: bool,
    unstacks: bool,
) -> Cohort:
    """Apply `run_stages` to `evidence`, once for each imputation, with columns for each model."""
    table, settings, name, models = evidence.table, evidence.settings, evidence.source_name, None
    if layout:
        table, settings = layout.expand_vectors(table), layout.name_columns(settings)
    if settings.model_column and unstacks:
        models = unstack_models(Evidence(table, settings, name), layout, has_outcome=has_outcome)
        table, settings, layout = models.table, models.settings, models.layout
    build = partial(run_stages, layout=layout)
    if stack := _find_imputations(Evidence(table, settings, name)):
        cohort = build_imputed_cohort(table, stack, settings, build)
        if cohort.described:
            cohort = mark_imputed_cells(cohort, table, stack, settings)
    else:
        cohort = build(table, settings)
    return models.update_cohort(cohort) if models else cohort


def _run_stages(
    table: Table,
    settings: DataSettings,
    *,
    name: str,
    sha256: str | None,
    has_outcome: bool,
    reads_features: bool,
    reads_versions: bool,
    filter_factors: Mapping[int, float],
    layout: TargetLayout | None,
    runs_detectors: bool = True,
) -> Cohort:
    evidence = Evidence(table, settings, name)
    loaded = load_rows(evidence, has_outcome=has_outcome)
    if reads_features:
        settings = replace(settings, covariate=())
    labelled = label_rows(loaded, settings, layout)
    if layout is None:
        require_model_limit(len(labelled.targets[0].predictions))
    selected = exclude_rows(labelled, settings, runs_detectors=runs_detectors)
    cohort = assemble_cohort(selected, settings, sha256, filter_factors)
    if settings.describe or (isinstance(settings, OutputSettings) and settings.manuscript):
        cohort = add_described_columns(cohort, selected, settings)
    if reads_versions and settings.model_column:
        cohort = add_versions(cohort, loaded, settings.model_column)
    return _add_feature_source(cohort, selected) if reads_features and not layout else cohort


def _add_feature_source(cohort: Cohort, selected: SelectedRows) -> Cohort:
    loaded, is_used = selected.labelled.loaded, selected.overall.is_used
    if len(cohort.predictions) == 1 and not cohort.input.model:
        (column,) = loaded.columns["prediction"]
        cohort = replace(
            cohort, prediction_feature=Feature(column.name, column.cells.numbers[is_used])
        )
    names = {role: [column.name for column in columns] for role, columns in loaded.columns.items()}
    return replace(cohort, feature_source=FeatureSource(loaded.table, is_used, names))


def _find_imputations(evidence: Evidence) -> ImputationStack | None:
    table, settings = evidence.table, evidence.settings
    columns, _ = run_detectors(select_detectors("header"), evidence)
    if name := settings.imputation:
        index = ColumnSpec("imputation", name).find_index(table.names, evidence.source_name)
        columns["imputation"] = evidence.read_columns([index], ColumnKind.NUMBERS)
    for column in columns.get("imputation", ()):
        return read_imputation_stack(table, evidence.list_candidate_names(), column, settings)
    return None
