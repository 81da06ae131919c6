"""An outcome with several classes, and each model's probabilities of them."""

from dataclasses import dataclass, replace

from calcheck.stats.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class ClassPrediction:
    """The model `name`'s `probabilities`, read from `columns`: a row for each class.

    Each patient's probabilities sum to 1.
    """

    name: str
    columns: list[str]
    probabilities: Floats

    def select_rows(self, rows: Ints | Mask) -> ClassPrediction:
        """Return the prediction restricted to the patients in `rows`."""
        return replace(self, probabilities=self.probabilities[:, rows])


@dataclass(frozen=True)
class Classes:
    """Each row's `class_index` in `names`, whose first is the reference."""

    names: list[str]
    class_index: Ints
    predictions: list[ClassPrediction]
    is_ordinal: bool

    def select_rows(self, rows: Ints | Mask) -> Classes:
        """Return the classes and predictions of `rows`."""
        predictions = [prediction.select_rows(rows) for prediction in self.predictions]
        return replace(self, class_index=self.class_index[rows], predictions=predictions)
