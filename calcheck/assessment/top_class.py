"""The top class: whether a model's most probable class is right, against that probability."""

from dataclasses import replace

from calcheck.assessment.imputations.assessment import ScoredCohort
from calcheck.assessment.models import AssessedTarget, assess_model
from calcheck.cohort.cohort import Cohort, Target
from calcheck.cohort.columns.prediction import Prediction
from calcheck.cohort.imputed import list_imputations
from calcheck.results.targets import TOP_CLASS
from calcheck.settings.fields import Settings


def select_top_class(cohort: Cohort, model_index: int) -> Cohort:
    """Return the single-target cohort of the top class of the model `model_index` in `cohort`.

    Of tied classes, the first is the top class. The imputations of `cohort` are left out.
    """
    assert cohort.classes is not None
    prediction = cohort.classes.predictions[model_index]
    is_correct = prediction.probabilities.argmax(axis=0) == cohort.classes.class_index
    outcome = replace(cohort.targets[0].outcome, is_event=is_correct)
    top = Prediction(prediction.name, prediction.probabilities.max(axis=0))
    target = Target(TOP_CLASS, "top_class", outcome, [top])
    return replace(cohort, targets=[target], rules=[], imputed=None)


def remove_decision_settings(settings: Settings) -> Settings:
    """Return `settings` without those about treating at a risk, which the top class is not."""
    return replace(settings, threshold=(), risk_range=None, net_benefit_width=None)


def assess_top_class(cohort: Cohort, settings: Settings) -> AssessedTarget:
    """Return the assessment of the top class of each model of `cohort`, under `settings`.

    Its outcome differs by model, so the models have no paired comparison.
    """
    assert cohort.classes is not None
    assessed = []
    for index in range(len(cohort.classes.predictions)):
        cohorts = [select_top_class(imputation, index) for imputation in list_imputations(cohort)]
        imputations = [ScoredCohort.from_prediction(top, top.predictions[0]) for top in cohorts]
        assessed.append(assess_model(imputations, settings)._replace(contexts=()))
    return AssessedTarget(assessed[0].imputations[0].cohort, assessed, [], [])
