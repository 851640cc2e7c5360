"""A view's level: where it belongs, how far from there it is, and whether that distance counts.

Distances are in standard deviations of the view over the reference.
"""

from monitor.engine.compiled.access import Fields, load
from monitor.engine.compiled.history import Trace, tamed_level
from monitor.engine.compiled.jit import step, sweep
from monitor.engine.compiled.lanes import Lanes, clip, larger, narrow, smaller, where

CREEP = 1 / 500  # the rate at which the anchor follows a steady view
WANDER = 1 / 64  # and a loose one
KEEPS_WITHIN = 0.5  # of a view that drifts
SUSPICIOUS = 0.3  # a KLIEP score that stops the anchor, lest it follow a fault
# After a large fault a machine settles a little off its old level. Within this share of the peak, it has
# recovered.
RECOVERED, LARGEST_RESIDUE, SMALLEST_RESIDUE = 0.1, 8, 2
PEAK_MEMORY = 400  # events


@step
def track_level(group: Fields) -> None:
    involved, present = group.involved > 0, group.present
    group.deviation = deviation = group.signal - group.anchor
    free = ~involved & ((group.kliep < SUSPICIOUS) | (group.looseness > 0))
    group.anchor += free * group.tracking * clip(deviation, -3, 3)
    group.distance += 0.4 * present * (abs(deviation) - group.distance)
    group.excursion += present / 8 * (outward(group) - group.excursion)
    # The peak climbs by one an event, so that a spike does not set it.
    peak = group.peak + (involved & (group.distance > group.peak))
    left = where(involved, PEAK_MEMORY, group.peak_left - 1)
    group.peak, group.peak_left = where(left > 0, peak, 0), larger(left, 0)
    residue = clip(RECOVERED * group.peak, 0, LARGEST_RESIDUE)
    group.residue = where(residue > SMALLEST_RESIDUE, residue, 0)


@step
def outward(group: Fields) -> Lanes:
    """The deviation, in the direction that matters for the channel."""
    return where(group.direction == 0, abs(group.deviation), group.deviation * group.direction)


@sweep
def fit_level(group: Fields, trace: Trace, count: int, rule: Fields) -> None:
    """Set the anchor from `count` rows of the trace, and put the channel's rules in the view's units."""
    # 0 for a view that is mostly noise about its level, 1 for one that is mostly its own wandering.
    looseness = clip(group.gain - 1.5, 0, 1) * group.wanders
    tracking = CREEP * rule.creeps + WANDER * (looseness + 0.1 * group.wanders)
    # Quick enough to stay close to a view that drifts as fast as this one has been seen to.
    tracking = larger(smaller(rule.creeps * group.pace * group.scale / KEEPS_WITHIN, 2 * WANDER), tracking)
    anchor = narrow(0)
    for t in range(count):
        residual = load(trace.residuals, t)
        rate = where(residual == residual, tracking, 0)
        anchor = anchor * (1 - rate) + rate * tamed_level(load(trace.levels, t))
    group.looseness, group.tracking, group.anchor = looseness, tracking, anchor
    group.direction = rule.direction
    group.min_change = larger(rule.min_change * group.scale, 0.3 * abs(rule.direction))


@step
def residual_shift(group: Fields) -> Lanes:
    """How far the residuals' mean may move for each unit of `min_shift`.

    Whitening shrinks a step in a steady, slow view; a loose view's slope changes all the time.
    """
    return where(group.wanders > 0, 1 + group.looseness, smaller(1.5 * group.pull * group.gain, 1))
