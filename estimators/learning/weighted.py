"""Learning under covariate shift: the inputs' density changes, and p(y | x) does not."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, ParameterGrid, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from estimators.ratios.auto import DensityRatio
from estimators.ratios.base import RatioEstimator, effective_sample_size
from estimators.scaling import orthonormal_design
from estimators.validation import Floats, Seed, as_paired_samples, check_choice, is_auto


def fit_weighted(estimator: Any, X: Any, y: Any, weights: Floats, rng: np.random.Generator) -> Any:
    """Fit a clone of `estimator` with row weights, or on rows resampled by weight if it takes none."""
    last, prefix, argument = estimator, "", "sample_weight"
    while isinstance(last, Pipeline):
        name, last = last.steps[-1]
        prefix += f"{name}__"
    if has_fit_parameter(last, argument):
        # Averaging 1, the weights leave the model's own regularisation as strong as it was.
        return clone(estimator).fit(X, y, **{prefix + argument: weights / weights.mean()})
    # Systematic resampling: equal weights keep every row exactly once.
    positions = (np.arange(len(weights)) + rng.random()) / len(weights) * weights.sum()
    rows = np.searchsorted(np.cumsum(weights), positions).clip(max=len(weights) - 1)
    return clone(estimator).fit(_safe_indexing(X, rows), _safe_indexing(y, rows))


def importance_weighted_aic(
    X: ArrayLike, y: ArrayLike, importance: ArrayLike, flattening: float = 1.0
) -> float:
    """Return Shimodaira's (2000) criterion for a Gaussian linear model with an intercept; lower is better.

    The model is fitted with weights importance ** flattening. The result estimates −2n times its log
    likelihood on a target row, and is about Akaike's criterion when there is no shift::

        −2 Σ importance · log p(y | x) + 2 tr(J H⁻¹)
    """
    features, response = as_paired_samples(X, y, ("X", "y"))
    target, importance = response.ravel(), _as_importance(importance, features)
    weights = importance**flattening
    design = orthonormal_design(features)
    inverse = np.linalg.pinv((design.T * weights) @ design, hermitian=True)
    squares = (target - design @ inverse @ (design.T @ (weights * target))) ** 2
    variance = max(np.average(squares, weights=weights), np.finfo(float).tiny)
    squares /= variance
    # Each row's score against the inverse Hessian: for the coefficients, then for the variance.
    influence = squares * np.vecdot(design @ inverse, design) + (squares - 1) ** 2 / (2 * weights.sum())
    return float(importance @ (np.log(2 * np.pi * variance) + squares + 2 * weights * influence))


def _as_flattenings(setting: object) -> Floats:
    values = np.array(np.linspace(0, 1, 6) if is_auto(setting) else setting, ndmin=1)
    if values.dtype.kind not in "fi" or not values.size or not np.all((values >= 0) & (values <= 1)):
        raise ValueError(f'flattening must be in [0, 1], a list of such or "auto", got {setting!r}.')
    return values


def _as_importance(importance: ArrayLike, y: Any) -> Floats:
    values = as_paired_samples(importance, np.zeros(len(y)), ("importance", "y"))[0]
    if values.shape[1] != 1 or values.min() < 0 or not values.any():
        raise ValueError("importance must be one non-negative weight per row, not all zero.")
    return np.asarray(values.ravel() / values.mean())


@dataclass(repr=False, eq=False)
class ImportanceWeighted(MetaEstimatorMixin, BaseEstimator):
    """Fits any scikit-learn model so that it does well on inputs like `X_target`.

    Rows are weighted by importance ** flattening, where importance is p_target(x) / p_train(x). A
    flattening of 1 removes the bias of a misspecified model; 0 has the least variance.

    Parameters:
        estimator: A regressor, classifier or pipeline. One without `sample_weight` gets resampled rows.
        ratio: Estimates the importance; `DensityRatio` by default.
        flattening: A number in [0, 1], a list to search, or "auto".
        param_grid: Settings of `estimator` to search too, as in `GridSearchCV`.
        criterion: "cv" is importance-weighted cross-validation. "aic", for `LinearRegression` alone or
            ending a pipeline, is `importance_weighted_aic`.
        loss: Maps (y, predicted) to one loss per row; squared error or misclassification by default.

    Attributes:
        estimator_, flattening_, importance_: The fitted model, and the weights it used before flattening.
        effective_sample_size_: How many unweighted rows the flattened weights are worth.
        risk_: The winner's criterion; for "cv", the estimated mean loss on the target.

    References: Shimodaira, 2000; Sugiyama, Krauledat and Müller, 2007.
    """

    estimator: Any
    _: KW_ONLY
    ratio: RatioEstimator | None = None
    flattening: float | list[float] | Literal["auto"] = "auto"
    param_grid: dict[str, list[Any]] | None = None
    criterion: Literal["cv", "aic"] = "cv"
    loss: Callable[[NDArray[Any], NDArray[Any]], Floats] | None = None
    cv: int = 5
    random_state: Seed = 0

    def fit(
        self, X: Any, y: Any, X_target: ArrayLike | None = None, *, importance: ArrayLike | None = None
    ) -> Self:
        """Fit labelled rows, given either unlabelled target rows or each labelled row's importance."""
        check_choice(self.criterion, "criterion", ("cv", "aic"))
        flattenings = _as_flattenings(self.flattening)
        if (X_target is None) == (importance is None):
            raise ValueError("Pass either X_target, rows like those to be predicted, or importance.")
        # With the importance given, X goes only to the model, which may well accept text or NaN.
        checks = {} if importance is None else {"dtype": None, "ensure_all_finite": False}
        array, y = validate_data(self, X, y, ensure_min_samples=2, **checks)
        X = X if hasattr(X, "columns") else array
        if is_classifier(self):
            check_classification_targets(y)
            self.classes_ = np.unique(y)
        if X_target is not None:
            ratio = DensityRatio(random_state=self.random_state) if self.ratio is None else clone(self.ratio)
            self.ratio_ = ratio.fit(X_target, X)
            importance = self.ratio_.weights_ + 1e-12
        assert importance is not None
        self.importance_ = _as_importance(importance, y)

        rng = np.random.default_rng(self.random_state)
        splitter = StratifiedKFold if is_classifier(self) else KFold
        shuffled = splitter(min(self.cv, len(y)), shuffle=True, random_state=rng.integers(2**31))
        splits = list(shuffled.split(array, y))
        models = [
            clone(self.estimator).set_params(**params) for params in ParameterGrid(self.param_grid or {})
        ]
        trials = [(model, float(flattening)) for model in models for flattening in flattenings]
        risks = [
            self._aic(*trial, X, y) if self.criterion == "aic" else self._cv(*trial, X, y, splits, rng)
            for trial in trials
        ]
        self.risk_, (model, self.flattening_) = min(risks), trials[int(np.argmin(risks))]
        weights = self.importance_**self.flattening_
        self.effective_sample_size_ = effective_sample_size(weights)
        self.estimator_ = fit_weighted(model, X, y, weights, rng)
        return self

    def predict(self, X: Any) -> Any:
        check_is_fitted(self)
        return self.estimator_.predict(X)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    def score(self, X: Any, y: Any) -> float:
        check_is_fitted(self)
        return float(self.estimator_.score(X, y))

    def _cv(
        self, model: Any, flattening: float, X: Any, y: Any, splits: list[Any], rng: np.random.Generator
    ) -> float:
        loss = self.loss or (np.not_equal if is_classifier(self) else lambda a, b: (a - b) ** 2)
        losses = np.empty(len(y))
        for train, test in splits:
            weights = self.importance_[train] ** flattening
            fitted = fit_weighted(model, _safe_indexing(X, train), y[train], weights, rng)
            losses[test] = loss(y[test], fitted.predict(_safe_indexing(X, test)))
        return float(np.mean(self.importance_ * losses))

    def _aic(self, model: Any, flattening: float, X: Any, y: Any) -> float:
        if isinstance(model, Pipeline):
            X, model = clone(model[:-1]).fit_transform(X, y) if len(model) > 1 else X, model[-1]
        if not isinstance(model, LinearRegression):
            raise ValueError(f'criterion="aic" needs LinearRegression, got {model!r}. Use criterion="cv".')
        return importance_weighted_aic(X, y, self.importance_, flattening)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type, tags.target_tags.required = inner.estimator_type, True
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        return tags
