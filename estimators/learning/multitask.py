"""Multi-task learning by distribution matching."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.preprocessing import label_binarize
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from estimators.learning.weighted import fit_weighted
from estimators.ratios.logistic import LogisticRatio
from estimators.validation import Seed


@dataclass(repr=False, eq=False)
class MultiTaskWeighted(MetaEstimatorMixin, BaseEstimator):
    """Fits one model per task on the rows of all tasks, weighted by p_task(x, y) / p_pooled(x, y).

    Similar tasks thus share their rows, and unlike ones do not.

    Parameters:
        estimator: A scikit-learn regressor or classifier.
        ratio: Tells the tasks apart from (x, y). By default `LogisticRatio(basis="quadratic")`, whose
            products of x and y see a change of slope.

    Attributes:
        tasks_, estimators_: The task labels, sorted, and each one's model.
        weights_: Each row's weight for each task, (n_samples, n_tasks).

    Reference: Bickel, Bogojeska, Lengauer and Scheffer, 2008.
    """

    estimator: Any
    _: KW_ONLY
    ratio: LogisticRatio | None = None
    random_state: Seed = 0

    def fit(self, X: Any, y: ArrayLike, tasks: ArrayLike) -> Self:
        """Fit rows of several tasks; `tasks` has one label per row."""
        array, labels = validate_data(self, X, y)
        check_consistent_length(array, tasks)
        self.tasks_, codes, counts = np.unique(column_or_1d(tasks), return_inverse=True, return_counts=True)
        if counts.min() < 2:
            raise ValueError(f"Task {self.tasks_[counts.argmin()]} has one row, and each needs at least 2.")
        response = (
            label_binarize(labels, classes=np.unique(labels)) if is_classifier(self.estimator) else labels
        )
        joint = np.column_stack([array, response])
        default = LogisticRatio(basis="quadratic", random_state=self.random_state)
        self.ratio_ = default if self.ratio is None else clone(self.ratio)
        self.ratio_.fit_many([joint[codes == task] for task in range(len(self.tasks_))])
        self.weights_ = self.ratio_.mixture_ratios(joint)
        rng = np.random.default_rng(self.random_state)
        self.estimators_ = [
            fit_weighted(self.estimator, X, labels, column, rng) for column in self.weights_.T
        ]
        return self

    def predict(self, X: Any, tasks: ArrayLike) -> NDArray[Any]:
        """Predict each row with its task's model; `tasks` is one label, or one per row."""
        check_is_fitted(self)
        labels = np.full(len(X), tasks) if np.ndim(tasks) == 0 else column_or_1d(tasks)
        check_consistent_length(X, labels)
        if unknown := set(labels.tolist()) - set(self.tasks_.tolist()):
            raise ValueError(f"Tasks {sorted(unknown)} were not among those fitted.")
        groups = [np.flatnonzero(labels == task) for task in self.tasks_]
        parts = [
            model.predict(_safe_indexing(X, rows))
            for model, rows in zip(self.estimators_, groups, strict=True)
            if rows.size
        ]
        return np.concatenate(parts)[np.argsort(np.concatenate(groups))]
