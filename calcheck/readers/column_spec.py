"""Finding a column by its given or conventional name. An ambiguous match is an error."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from calcheck.errors import CalcheckError
from calcheck.readers.table import ColumnKind
from calcheck.settings.names import Metavar, format_setting
from calcheck.text import format_list, quote_value, suggest_closest

PLACEHOLDER = "{}"  # In the name of a prediction column, it stands for the target.
_CLASS_PROBABILITY_NAME = re.compile(r"\.?(p|pr|pred\w*|prob\w*)[\W_\d]", re.IGNORECASE)
_CONVENTIONAL_NAMES = {
    "outcome": (
        "y y_true ytrue y_obs label true_label event target observed obs actual truth outcomes"
    ),
    "prediction": (
        "p y_prob y_proba y_score y_hat yhat p_hat phat risk probability prob proba pred "
        "predicted predictions predicted_risk pred_risk predicted_probability predicted_prob "
        "pred_prob pred_proba y_pred_prob y_pred_proba"
    ),
}
# Beside a conventional name, `status` is more often that of a record or of a smoker.
# Likewise, `y_pred` more often holds predicted classes.
_FALLBACK_NAMES = {"outcome": ["status", "cnsr", "events"], "prediction": ["y_pred"]}
# As `normalise_name` returns them, with the most reliable first.
_PATIENT_ID_NAMES = (
    "patientid patid ptid pid subjectid usubjid subjid personid participantid mrn patientnumber "
    "patientnbr patientno patnr nhsnumber idpatient patient subject participant memberid "
    "respondentid eid patmrnid patientmrn medicalrecordnumber hospitalnumber hospitalno "
    "patientkey patientidentifier subjectnumber personnumber patientnr patientennr patientenid "
    "patientennummer"
)
_PERSONAL_DATA_NAMES = (
    "patientname firstname forename lastname surname familyname fullname dob dateofbirth birthdate "
    "ssn email"
)


@dataclass(frozen=True)
class ColumnSpec:
    """The column for `setting`: the one called `name` or, without that, a conventional name."""

    setting: str
    name: str | None = None
    kind: ColumnKind = ColumnKind.NUMBERS

    def find_candidates(self, names: Sequence[str]) -> list[int]:
        """Return the indices of the best matches among the header's `names`."""
        if self.name is not None:
            exact = [index for index, name in enumerate(names) if name == self.name]
            return exact or _match_names(names, [_fold_name(self.name)])
        underscored = [re.sub(r"[ .-]", "_", name.strip()) for name in names]
        return (
            _match_names(underscored, [self.setting])
            or _match_names(underscored, _CONVENTIONAL_NAMES[self.setting].split())
            or _match_names(underscored, _FALLBACK_NAMES.get(self.setting, []))
        )

    def fits_header(self, names: Sequence[str]) -> bool:
        """Return whether `names` hold the column or, for predictions, one for each target."""
        if self.setting != "prediction" or self.find_candidates(names):
            return bool(self.find_candidates(names))
        if self.name is None:
            return sum(map(is_class_probability_name, names)) >= 3
        return PLACEHOLDER in self.name and bool(match_template(self.name, names))

    def find_index(self, names: Sequence[str], source: str) -> int:
        """Return the index of the only match in `names`, or raise an error that names `source`."""
        indices = self.find_candidates(names)
        if len(indices) == 1:
            return indices[0]
        if len({names[index] for index in indices}) > 1:
            choices = format_list(
                (quote_value(names[index]) for index in indices), conjunction="or"
            )
            raise CalcheckError(
                f"In {source}, the {self.setting} could be {choices}. "
                f"Choose one with {format_setting(self.setting)}."
            )
        if indices:
            raise CalcheckError(
                f"{source} has {len(indices)} columns named {quote_value(names[indices[0]])} "
                f"(columns "
                f"{format_list(str(index + 1) for index in indices)}). Rename all but one."
            )
        if names and names[0].startswith("\ufeff"):
            raise CalcheckError(
                f"{source} begins with a byte-order mark, which was read as part of its first "
                f"column's name. Drop {format_setting('encoding')}, or give "
                f"{format_setting('encoding', 'utf-16')}."
            )
        quoted_names = map(quote_value, filter(None, names))
        column_list = f"Its columns are {format_list(quoted_names, max_count=20)}."
        if self.name is None:
            raise CalcheckError(
                f"{source} has no column with a usual name for the {self.setting}. "
                f"Name it with {format_setting(self.setting, Metavar('COLUMN'))}. {column_list}"
            )
        raise CalcheckError(
            f"{source} has no column {quote_value(self.name)} ({format_setting(self.setting)})."
            f"{suggest_closest(self.name, names)} {column_list}"
        )


def is_class_probability_name(name: str) -> bool:
    """Return whether the column `name` is like `p_x`, `prob_x` or `.pred_x`."""
    return bool(_CLASS_PROBABILITY_NAME.match(name))


def match_template(template: str, header: Sequence[str]) -> dict[str, str]:
    """Return, for each name in `header` that fits `template`, the text in place of its `{}`."""
    prefix, _, suffix = template.partition(PLACEHOLDER)
    pattern = re.compile(f"{re.escape(prefix)}(.+){re.escape(suffix)}", re.IGNORECASE)
    return {name: match[1] for name in header if (match := pattern.fullmatch(name))}


def hide_ignored_names(names: Sequence[str], ignored: Sequence[str]) -> list[str]:
    """Return the header `names`, with "" for each column that `ignored` names."""
    hidden = {i for name in ignored for i in ColumnSpec("ignore", name).find_candidates(names)}
    return ["" if index in hidden else name for index, name in enumerate(names)]


def require_ignored_columns(names: Sequence[str], ignored: Sequence[str], source: str) -> None:
    """Reject any name in `ignored` that is absent from the header `names` of `source`."""
    for spec in (ColumnSpec("ignore", name) for name in ignored):
        if not spec.find_candidates(names):
            spec.find_index(names, source)


def rank_patient_id_name(name: str) -> int | None:
    """Return the rank of `name` among conventional patient ID names (0 is best), or None."""
    ranks = {id_name: rank for rank, id_name in enumerate(_PATIENT_ID_NAMES.split())}
    return ranks.get(normalise_name(name))


def is_identifying_name(name: str) -> bool:
    """Return whether the column `name` indicates values that must stay out of results."""
    return normalise_name(name) in f"{_PATIENT_ID_NAMES} {_PERSONAL_DATA_NAMES}".split()


def normalise_name(name: str) -> str:
    """Return `name` case-folded, with only its letters and digits."""
    return re.sub(r"[\W_]", "", name.casefold())


def _match_names(names: Sequence[str], accepted: Sequence[str]) -> list[int]:
    return [index for index, name in enumerate(names) if _fold_name(name) in accepted]


def _fold_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
