"""The scikit-learn side of the transformers built on squared-loss mutual information."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from estimators.dependence.smi import encode
from estimators.scaling import Standardizer, whitening
from estimators.validation import Floats, Seed, check_count


@dataclass(kw_only=True, repr=False, eq=False)
class Supervised(BaseEstimator):
    """An estimator that searches for what in X tells most about y."""

    discrete_y: bool | Literal["auto"] = "auto"
    n_centers: int = 50
    max_rows: int = 2000
    random_state: Seed = 0

    def _sample(self, X: ArrayLike, y: ArrayLike, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return shuffled rows of X, and of y encoded for its kernel."""
        check_count(self.n_centers, "n_centers")
        check_count(self.max_rows, "max_rows", 2)
        rows, target = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        chosen = rng.permutation(len(rows))[: self.max_rows]
        discrete = self.discrete_y
        if discrete == "auto":
            discrete = target.dtype.kind not in "iuf" or len(np.unique(target)) <= min(20, len(target) // 5)
        return rows[chosen], encode(target[chosen], "y", discrete)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class LinearProjection(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    """The transform of an estimator that learns `mean_` and `components_`."""

    def transform(self, X: ArrayLike) -> Floats:
        """Return (X − mean_) @ components_.T, whose columns are uncorrelated with variance 1."""
        check_is_fitted(self)
        return np.asarray(
            (validate_data(self, X, dtype=np.float64, reset=False) - self.mean_) @ self.components_.T
        )

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _whiten(self, rows: Floats) -> tuple[Floats, Floats]:
        """Learn `mean_`. Return whitened rows, and the matrix that whitens centred raw ones."""
        scaler = Standardizer.fit(rows)
        self.mean_ = scaler.offset
        white = whitening(scaler(rows)) / scaler.scale[:, None]
        return (rows - self.mean_) @ white, white


def check_dimension(value: int, name: str, available: int) -> None:
    check_count(value, name)
    if value > available:
        raise ValueError(f"{name} is {value}, but X has only {available} usable feature(s).")
