"""The state, as NumPy records. Eight views lie side by side, to be worked out in one instruction.

A view is one scalar stream that the detectors watch: a channel (less its cycle and what its context
explains), or a channel less what its closest relatives predict.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Record: TypeAlias = Any
Table: TypeAlias = NDArray[Any]

LANES = 8
SOURCES = 4  # channels that may explain one view
MEMORY = 6  # three lags and three moving averages
RATIOS = 7  # KLIEP's basis
RATES = 2
FEATURES = 9  # uLSIF's basis
PAST = 4  # residuals in its lagged vector
BLOCK = 8  # events between uLSIF scores
BLOCKS = 16
WINDOWS = (2, 6, BLOCKS)  # in blocks
EXTREMES = 4
PHASES = 512
RECENT_TIMES = 256
NO_TIME = np.iinfo(np.int64).min  # NaT

# Reasons for the stream loop to hand a key back to Python.
REFIT, TROUBLE, QUALITY, REVIEW, MODE = 1, 2, 4, 8, 16
# What `trouble` holds.
CHANGED, OUT_OF_LIMITS = 1, 2


def record(fields: list[tuple[Any, ...]]) -> np.dtype[Any]:
    return np.dtype(fields, align=True)


def lanes(name: str, *shape: int, kind: str = "f4") -> tuple[Any, ...]:
    return (name, kind, (*shape, LANES))


POLICY = record([("ulsif", "f4"), ("kliep", "f4"), ("novelty", "f4"), ("longest_excuse", "i4")])
"""1 for each detector that is on; and how long an excused change is kept out of the reference."""

RULE = record(
    [
        ("low", "f8"),
        ("high", "f8"),
        ("context", "?"),
        ("creeps", "?"),
        ("direction", "f4"),
        ("min_change", "f4"),
        ("min_shift", "f4"),
        ("tolerance", "f4", (RATIOS,)),
    ]
)

# Fields that belong to one operating mode, and are set aside with it.
KEY_MODE_FIELDS = [
    ("rows", "i8"),
    ("refit_at", "i8"),
    ("fitted_rows", "i8"),
    ("survey_at", "i8"),
]
KEY = record(
    [
        ("events", "i8"),
        ("tick", "i8"),
        ("trusted_tick", "i8"),
        ("trusted_time", "i8"),
        ("doubts", "i8"),
        ("last_time", "i8"),
        ("out_of_order", "i8"),
        ("review_at", "i8"),
        ("mode", "i8"),
        ("interval", "f8"),
        ("budget", "f8"),
        ("change_score", "f4"),
        ("novelty_score", "f4"),
        ("calm", "i4"),
        ("age", "i4"),
        ("excused", "i4"),
        ("patience", "i4"),
        ("state", "u1"),
        ("trouble", "u1"),
        ("wake", "u1"),
        ("regular", "?"),
        *KEY_MODE_FIELDS,
        ("first_time", "i8"),
        ("retune_at", "i8"),
        ("retunes", "i8"),
        ("bandwidth", "f4"),  # as last tuned, for any view
        ("ridge", "f4"),
        ("times", "i8", (RECENT_TIMES,)),
    ]
)

CHANNEL_MODE_FIELDS = [
    ("offset", "f8"),
    ("period", "f8"),
    ("mean", "f8"),
    ("spread", "f8"),
    ("baseline", "f8"),
    ("baseline_spread", "f8"),
    ("run_limit", "i4"),
    ("longest_run", "i4"),
    ("missing_limit", "f4"),
    ("usual_missing", "f4"),
]
CHANNEL = record(
    [
        ("last", "f8"),
        ("value", "f4"),
        ("run", "i4"),
        ("missing_rate", "f4"),
        ("breach", "i4"),
        ("stuck", "?"),
        ("missing", "?"),
        *CHANNEL_MODE_FIELDS,
    ]
)

MARK = np.dtype([("tick", "i4"), ("healthy", "?")])  # the tick's low bits

# What healthy history has shown, kept beyond the present window.
LONG_MEMORY = [
    lanes("extremes", 2, EXTREMES),
    lanes("level_extremes", 2),
    lanes("pair_extremes", 2),
    lanes("kliep_precedent", RATIOS),
    lanes("ulsif_precedent", 2, len(WINDOWS)),
    *map(lanes, ("seen", "steadiness", "spikiness", "pace")),
]
GROUP = record(
    [
        # What each view is made of.
        lanes("sources", SOURCES, kind="i4"),
        lanes("weights", SOURCES),
        *map(lanes, ("watched", "centre", "scale", "signal")),
        # whitening.py
        lanes("memory", MEMORY),
        lanes("coefficients", MEMORY),
        *map(lanes, ("intercept", "pull", "gain", "wanders", "gap", "gap_limit", "residual", "present")),
        # level.py
        *map(lanes, ("anchor", "tracking", "looseness", "deviation", "distance", "excursion")),
        *map(lanes, ("direction", "min_change", "peak", "peak_left", "residue")),
        # novelty.py
        lanes("limits", 2),
        lanes("level_limits", 2),
        lanes("pair_limits", 2),
        *map(lanes, ("activity", "sustained", "previous", "novelty")),
        # kliep.py
        lanes("normalisers", RATIOS),
        lanes("relief", RATIOS),
        lanes("mixture", RATES, RATIOS),
        lanes("evidence", RATES),
        *map(lanes, ("threshold", "log_ratio", "kliep")),
        # episodes.py
        *map(lanes, ("change", "involved", "hold", "level_hold", "linger", "confirmed", "far")),
        # ulsif.py
        lanes("past", PAST),
        lanes("feature_means", FEATURES),
        lanes("block", FEATURES),
        lanes("radii", 2, len(WINDOWS)),
        *map(lanes, ("bandwidth", "ridge", "local_mean", "ulsif")),
        lanes("spare", FEATURES),
        ("active", "i4"),
        ("explained", "i4"),
        ("padding", "i4", (LANES - 2,)),
        lanes("whitener", FEATURES, FEATURES),
        lanes("blocks", BLOCKS, FEATURES),
        *LONG_MEMORY,
    ]
)


class Tables(NamedTuple):
    """The state of every key. The first axis is the key's slot."""

    keys: Table
    channels: Table
    groups: Table
    """The channels' own views, then the same number of groups for their relation views."""
    history: Table
    """A ring of the latest rows, less each channel's offset."""
    marks: Table
    profiles: Table
    """Each cyclic channel's usual value by phase."""
