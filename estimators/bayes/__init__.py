"""Kernel means and kernel Bayes: inference on distributions held as weighted examples."""

from estimators.bayes.permutation import PermutationResult, hsic_test, mmd_test

__all__ = ["PermutationResult", "hsic_test", "mmd_test"]
