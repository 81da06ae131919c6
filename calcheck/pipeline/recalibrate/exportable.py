"""Checking that a stored update can be written as code."""

from dataclasses import replace

from calcheck.cohort.class_inputs import rename_class_columns
from calcheck.cohort.columns.missing_codes import rename_qualified_codes
from calcheck.errors import CalcheckError
from calcheck.readers.column_spec import PLACEHOLDER
from calcheck.results.covariates import list_covariate_inputs
from calcheck.results.recalibrate import Recalibrator
from calcheck.settings.names import format_command, format_setting
from calcheck.text import quote_value


def prepare_for_export(recalibrator: Recalibrator, column: str | None) -> Recalibrator:
    """Return `recalibrator` reading its predictions from `column`, if given; raise if it cannot."""
    if recalibrator.classes:
        if column and PLACEHOLDER not in column:
            raise CalcheckError(
                f"This update reads a column for each class. Write {PLACEHOLDER} for the class, as "
                f"in {format_setting('prediction', 'p_{}')}."
            )
        return rename_class_columns(recalibrator, [column] if column else [])
    model, class_column = recalibrator.model, recalibrator.predicted_class
    if model and not column:
        raise CalcheckError(
            f"This update computes its old risks from the model {quote_value(model.name)}, and "
            "export writes only the update. Name the column that holds the model's risks, as "
            f"probabilities, with {format_setting('prediction', ...)}."
        )
    if class_column and recalibrator.event is not None:
        raise CalcheckError(
            f"This update reads the predicted class from {quote_value(class_column)} and stores "
            f"only the event, {quote_value(recalibrator.event)}, so exported code could not tell "
            "the other class from a wrong label. Fit it on the risk of the event, or on 0/1, "
            f"true/false or yes/no classes without {format_setting('event')}, or use "
            f"`{format_command('apply')}`."
        )
    if not column:
        return recalibrator
    covariate_columns = (terms.column for terms in list_covariate_inputs(recalibrator.covariates))
    if column in {class_column, *covariate_columns}:
        raise CalcheckError(
            f"The update reads {quote_value(column)} as another input. Give "
            f"{format_setting('prediction')} the column of old risks."
        )
    codes = recalibrator.missing
    codes = [*codes, *rename_qualified_codes(codes, recalibrator.prediction, column)]
    return replace(recalibrator, prediction=column, missing=codes, model=None)
