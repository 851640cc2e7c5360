"""Feature selection by squared-loss mutual information."""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from estimators.dependence.base import Supervised, check_dimension
from estimators.dependence.smi import SMI, encode
from estimators.selection import Mask
from estimators.validation import Floats

# Pairs are tried while the subset is at most this large, among this many of the best single features.
PAIR_SUBSET, PAIR_POOL = 4, 64


@dataclass(repr=False, eq=False)
class SMIFeatureSelector(SelectorMixin, Supervised):
    """Keeps the columns that together share the most squared-loss mutual information with y.

    The subset grows by the best column or, up to four columns, by the best pair. So it finds columns that
    are useless alone, as in XOR; past 64 columns, only among the 64 that look best alone.

    Parameters:
        n_features_to_select: A count, or "auto" to stop when the held-out information stops growing.
        discrete_y: Whether y holds class labels; "auto" says so for text or up to 20 distinct values.
        max_rows: The search uses a random sample of this many rows.

    Attributes:
        support_, smi_: The mask of kept columns, and their held-out information.

    Reference: Suzuki, Sugiyama, Kanamori and Sese, 2009.
    """

    n_features_to_select: int | Literal["auto"] = "auto"

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose columns of X, (n_samples, n_features), for predicting y."""
        rows, target = self._sample(X, y, np.random.default_rng(self.random_state))
        width = rows.shape[1]
        automatic = self.n_features_to_select == "auto"
        size = width if self.n_features_to_select == "auto" else self.n_features_to_select
        check_dimension(size, "n_features_to_select", width)
        scores = encode(rows, "X") * np.sqrt(width)
        screen = SMI(self.n_centers)
        screened = screen.basis(target)

        def columns(subset: list[int]) -> Floats:
            return np.asarray(scores[:, subset] / np.sqrt(len(subset)))

        def value(subset: list[int]) -> float:
            return screen.value(screen.basis(columns(subset)), screened)

        pool = sorted(range(width), key=lambda column: -value([column]))[:PAIR_POOL]
        # The best subset found of each size, and its held-out information.
        subsets: list[list[int]] = [[]]
        held_out = [-np.inf]
        for k in range(1, size + 1):
            trials = [[*subsets[-1], column] for column in range(width) if column not in subsets[-1]]
            if 2 <= k <= PAIR_SUBSET:
                free = [column for column in pool if column not in subsets[-2]]
                trials += [[*subsets[-2], *pair] for pair in combinations(free, 2)]
            subsets.append(max(trials, key=value))
            held_out.append(SMI(self.n_centers).tune(columns(subsets[-1]), target))
            if automatic and k >= np.argmax(held_out) + 2:
                break
        best = int(np.argmax(held_out)) if automatic else size
        self.support_, self.smi_ = np.isin(np.arange(width), subsets[best]), held_out[best]
        return self

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return self.support_
