"""Kernel Fisher discriminant analysis."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import eigh
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from estimators.bayes.regression import MIN_EXAMPLES, Regressors
from estimators.kernels import squared_distances
from estimators.lowrank import MAX_RANK
from estimators.validation import Floats, Grid, as_paired_samples


@dataclass(kw_only=True, repr=False, eq=False)
class KernelFDA(ClassifierMixin, TransformerMixin, BaseEstimator):
    """The directions in feature space that best separate classes, and the classifier they give::

        maximise  aᵀ S_between a / aᵀ (S_within + ridge·I) a

    `bandwidth` and `ridge` are chosen by leave-one-out error on the class indicators.

    Reference: Mika, Rätsch, Weston, Schölkopf and Müller, Neural Networks for Signal Processing IX, 1999.

    >>> x = np.linspace(-2, 2, 40)
    >>> KernelFDA().fit(x, np.where(abs(x) < 1, "in", "out")).predict([-1.7, 0, 1.7]).tolist()
    ['out', 'in', 'out']
    """

    bandwidth: Grid = "auto"
    ridge: Grid = "auto"
    max_rank: int | None = MAX_RANK
    standardize: bool = True

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit rows of X (n, d) and their class labels."""
        labels = column_or_1d(y)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        as_paired_samples(X, codes, ("X", "y"), min_rows=MIN_EXAMPLES)
        if len(self.classes_) < 2:
            raise ValueError("y holds a single class, and at least 2 are needed.")
        members = np.eye(len(self.classes_))[codes]
        self._inputs = Regressors(X, members, "X", **self.get_params())
        self.bandwidth_, self.ridge_ = self._inputs.bandwidth, self._inputs.ridge

        self.priors_ = members.mean(axis=0)
        means = (members / members.sum(axis=0)).T @ self._inputs.features
        offsets = means - self.priors_ @ means
        within = self._inputs.gram / len(codes) - means.T * self.priors_ @ means
        within += self.ridge_ * np.eye(len(within))
        directions = eigh(offsets.T * self.priors_ @ offsets, within)[1]
        self._directions = directions[:, ::-1][:, : len(self.classes_) - 1]
        self.centroids_ = means @ self._directions
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Return up to one coordinate fewer than there are classes, the most discriminating first."""
        check_is_fitted(self)
        return self._inputs.project(X, self._directions)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the class with the nearest centroid, allowing for the classes' sizes."""
        distances = squared_distances(np.asarray(self.transform(X)), self.centroids_)
        return np.asarray(self.classes_[np.argmin(distances - 2 * np.log(self.priors_), axis=1)])
