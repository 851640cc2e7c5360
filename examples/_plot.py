"""The last step of every example."""

import sys

import matplotlib.pyplot as plt


def finish(figure: plt.Figure) -> None:
    """Save the figure to the path given as the first argument, or show it when there is none."""
    figure.tight_layout()
    if len(sys.argv) > 1:
        figure.savefig(sys.argv[1])
    else:
        plt.show()
