"""A view's level: where it belongs, how far from there it is, and whether that distance counts.

Distances are in standard deviations of the view over the reference.
"""

from monitor.engine.compiled.jit import clip, f32, fitting, step
from monitor.engine.compiled.layout import BLOCK, LANES, Record, Table
from monitor.engine.compiled.whitening import CLIPPED

CREEP = 1 / 500  # the rate at which the anchor follows a steady view
WANDER = 1 / 64  # and a loose one
KEEPS_WITHIN = 0.5  # of a view that drifts
SUSPICIOUS = f32(0.3)  # a KLIEP score that stops the anchor, lest it follow a fault
# After a large fault a machine settles a little off its old level. Within this share of the peak, it has
# recovered.
RECOVERED, LARGEST_RESIDUE, SMALLEST_RESIDUE = f32(0.1), f32(8), f32(2)
PEAK_MEMORY = f32(400)  # events


@step
def track_level(group: Record) -> None:
    for lane in range(LANES):
        involved, present = group.involved[lane] > 0, group.present[lane]
        deviation = group.signal[lane] - group.anchor[lane]
        free = (not involved) & ((group.kliep[lane] < SUSPICIOUS) | (group.looseness[lane] > 0))
        group.anchor[lane] += f32(free) * group.tracking[lane] * clip(deviation, f32(-3), f32(3))
        group.deviation[lane] = deviation
        distance = group.distance[lane] + f32(0.4) * present * (abs(deviation) - group.distance[lane])
        group.distance[lane] = distance
        group.excursion[lane] += f32(1 / 8) * present * (outward(group, lane) - group.excursion[lane])
        # The peak climbs by one an event, so that a spike does not set it.
        peak = group.peak[lane] + f32(involved & (distance > group.peak[lane]))
        left = PEAK_MEMORY if involved else group.peak_left[lane] - f32(1)
        group.peak[lane], group.peak_left[lane] = (peak, left) if left > 0 else (f32(0), f32(0))
        residue = clip(RECOVERED * group.peak[lane], f32(0), LARGEST_RESIDUE)
        group.residue[lane] = residue if residue > SMALLEST_RESIDUE else f32(0)


@step
def outward(group: Record, lane: int) -> f32:
    """The deviation, in the direction that matters for the channel."""
    deviation: f32 = group.deviation[lane]
    return abs(deviation) if group.direction[lane] == 0 else deviation * group.direction[lane]


@fitting
def fit_level(group: Record, lane: int, design: Table, count: int, rule: Record) -> None:
    """Set the anchor from `count` columns of the design, and put the channel's rules in the view's units."""
    # 0 for a view that is mostly noise about its level, 1 for one that is mostly its own wandering.
    looseness = clip(group.gain[lane] - 1.5, 0.0, 1.0) * group.wanders[lane]
    tracking = f32(CREEP * rule.creeps + WANDER * (looseness + 0.1 * group.wanders[lane]))
    # Quick enough to stay close to a view that drifts as fast as this one has been seen to.
    tracking = max(
        tracking, f32(min(rule.creeps * group.pace[lane] * group.scale[lane] / KEEPS_WITHIN, 2 * WANDER))
    )
    anchor = f32(0)
    values, kept = design[CLIPPED, count % BLOCK : count], (f32(1) - tracking) ** BLOCK
    for b in range(count // BLOCK):
        total = f32(0)
        for t in range(BLOCK):
            total += values[b * BLOCK + t]
        anchor = kept * anchor + (f32(1) - kept) * total / f32(BLOCK)
    group.looseness[lane], group.tracking[lane], group.anchor[lane] = looseness, tracking, anchor
    group.direction[lane] = rule.direction
    group.min_change[lane] = max(rule.min_change * group.scale[lane], 0.3 * abs(rule.direction))


@fitting
def residual_shift(group: Record, lane: int) -> float:
    """How far the residuals' mean may move for each unit of `min_shift`.

    Whitening shrinks a step in a steady, slow view; a loose view's slope changes all the time.
    """
    if group.wanders[lane]:
        return float(1 + group.looseness[lane])
    return float(min(1.0, 1.5 * group.pull[lane] * group.gain[lane]))
