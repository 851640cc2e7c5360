"""The Kullback-Leibler importance estimation procedure."""

from dataclasses import dataclass

import numpy as np

from estimators.kernels import gaussian, row_blocks
from estimators.ratios.base import KernelRatio
from estimators.selection import likelihood_cv
from estimators.solvers import mixture_weights
from estimators.validation import Floats


@dataclass(kw_only=True, repr=False, eq=False)
class KLIEP(KernelRatio):
    """Maximum-likelihood estimate of the density ratio p(x) / q(x).

    With ratio(x) = coef_ @ k(x), for the Gaussian kernel values k(x) at the centres::

        maximise mean_p[log ratio]  subject to  mean_q[ratio] = 1,  coef_ ≥ 0

    The fit is within 1e-6 of the optimum, and most coefficients are zero. Likelihood cross-validation
    chooses `bandwidth_`.

    Reference: Sugiyama, Suzuki, Nakajima, Kashima, von Bünau and Kawanabe, 2008.

    >>> rng = np.random.default_rng(0)
    >>> model = KLIEP().fit(rng.normal(0, 0.5, 500), rng.normal(0, 1, 500))
    >>> round(float(model.weights_.mean()), 6)
    1.0
    """

    def _fit(self, p: Floats, q: Floats, rng: np.random.Generator) -> None:
        to_p, to_q, widths = self._tuning_set(p, q, rng)

        def likelihood(width: float) -> float:
            return kliep_cv(gaussian(to_p, width), gaussian(to_q, width))

        self.bandwidth_ = float(max(widths, key=likelihood) if len(widths) > 1 else widths[0])
        # Divided by its mean under q, each kernel is a valid ratio, and so is every mixture of them.
        means = self._mean_features(q)
        weights = mixture_weights([gaussian(to_p, self.bandwidth_) / means].__iter__, np.ones(len(means)))
        if len(p) > len(to_p):
            weights = mixture_weights(
                lambda: (self._features(rows) / means for rows in row_blocks(p)), weights
            )
        self.coef_ = weights / means


def kliep_cv(numerator_features: Floats, denominator_features: Floats) -> float:
    """Return KLIEP's held-out log likelihood on these features."""
    q = denominator_features
    return likelihood_cv(numerator_features, lambda rows: rows @ q / rows.sum(), len(q))
