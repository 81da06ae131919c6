"""calcheck's measures as scikit-learn scorers, and its updates as a classifier."""

try:
    from sklearn.utils import Tags  # noqa: F401  (New in 1.6, so it also checks the version.)
except ImportError as error:
    raise ImportError(
        "calcheck.sklearn needs scikit-learn 1.6 or later. Install calcheck with its 'sklearn' "
        "extra, or run: pip install 'scikit-learn>=1.6'"
    ) from error

from calcheck.sklearn.recalibrated import Recalibrated
from calcheck.sklearn.scoring import scorer

__all__ = ["Recalibrated", "scorer"]
