"""Kernel means and kernel Bayes: inference on distributions held as weighted examples."""

from estimators.bayes.conditional import ConditionalMean, kernel_abc
from estimators.bayes.discriminant import KernelFDA
from estimators.bayes.filters import KernelBayesFilter, KernelMonteCarloFilter
from estimators.bayes.mean import KernelMean
from estimators.bayes.permutation import PermutationResult, hsic_test, mmd_test
from estimators.bayes.pomdp import KernelPOMDP
from estimators.bayes.rule import KernelBayesRule

__all__ = [
    "ConditionalMean",
    "KernelBayesFilter",
    "KernelBayesRule",
    "KernelFDA",
    "KernelMean",
    "KernelMonteCarloFilter",
    "KernelPOMDP",
    "PermutationResult",
    "hsic_test",
    "kernel_abc",
    "mmd_test",
]
