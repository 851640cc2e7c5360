"""Multi-task learning by distribution matching."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from estimators.learning.weighted import fit_weighted
from estimators.ratios.logistic import LogisticRatio
from estimators.selection import folds
from estimators.validation import Floats, Indices, Seed


@dataclass(repr=False, eq=False)
class MultiTaskWeighted(MetaEstimatorMixin, BaseEstimator):
    """Fits one model per task on the rows of all tasks, weighted by p_task(x, y) / p_pooled(x, y).

    Similar tasks thus share their rows, and unlike ones do not. The ratio comes from a multi-class
    `LogisticRatio` that describes a row by how badly each task's own model predicts it, which takes far
    fewer rows to learn than raw (x, y) would. As a prior, it is multiplied by its mean over the row's task.

    Parameters:
        estimator: A scikit-learn regressor or classifier.

    Attributes:
        tasks_, estimators_: The task labels, sorted, and each one's model.
        weights_: Each row's weight for each task, (n_samples, n_tasks).

    Reference: Bickel, Bogojeska, Lengauer and Scheffer, 2008.
    """

    estimator: Any
    _: KW_ONLY
    random_state: Seed = 0

    def fit(self, X: Any, y: ArrayLike, tasks: ArrayLike) -> Self:
        """Fit rows of several tasks; `tasks` has one label per row."""
        array, labels = validate_data(self, X, y)
        check_consistent_length(array, tasks)
        self.tasks_, codes, counts = np.unique(column_or_1d(tasks), return_inverse=True, return_counts=True)
        if counts.min() < 2:
            raise ValueError(f"Task {self.tasks_[counts.argmin()]} has one row, and each needs at least 2.")
        X = X if hasattr(X, "columns") else array
        rng = np.random.default_rng(self.random_state)
        members = [rng.permutation(np.flatnonzero(codes == task)) for task in range(len(self.tasks_))]
        misfits = np.column_stack([self._misfits(X, labels, rows) for rows in members])
        ratio = LogisticRatio(random_state=rng).fit_many([misfits[rows] for rows in members])
        ratios = ratio.mixture_ratios(misfits)
        self.weights_ = ratios * np.array([ratios[rows].mean(axis=0) for rows in members])[codes]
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

    def _misfits(self, X: Any, y: NDArray[Any], own: Indices) -> Floats:
        """Return every row's error under a model of one task, which never saw that row."""

        def errors(train: Indices, test: Indices) -> Floats:
            one_class = is_classifier(self.estimator) and len(np.unique(y[train])) == 1
            model = (DummyClassifier() if one_class else clone(self.estimator)).fit(
                _safe_indexing(X, train), y[train]
            )
            rows, truth = _safe_indexing(X, test), y[test]
            if not is_classifier(model):
                return np.asarray(np.abs(model.predict(rows) - truth))
            if hasattr(model, "predict_proba"):
                return np.asarray(
                    1 - np.sum(model.predict_proba(rows) * (truth[:, None] == model.classes_), axis=1)
                )
            return np.asarray(model.predict(rows) != truth, dtype=float)

        result = errors(own, np.arange(len(y)))
        for (train,), (test,) in folds(len(own)):
            result[own[test]] = errors(own[train], own[test])
        return result
