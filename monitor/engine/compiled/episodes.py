"""When a view joins an episode, and when it leaves.

A detector brings a view in. It stays while any of three things lasts: the slow KLIEP ratio still
explains its residuals better than the reference does (`hold`), its level is still far off
(`level_hold`), or a detector has just fired again (`linger`).
"""

import numpy as np

from monitor.engine.compiled.access import Fields
from monitor.engine.compiled.jit import f32, step
from monitor.engine.compiled.kliep import BREWING, FAR_WIDER, FAST, SLOW, WIDER, reset_kliep
from monitor.engine.compiled.lanes import any_lane, clip, larger, where
from monitor.engine.compiled.layout import BLOCK, LANES, RATIOS, Record
from monitor.engine.compiled.level import outward
from monitor.engine.compiled.ulsif import reset_ulsif

UNWANTED = f32(0.9)  # the most that a change can score when it does not count
# Log likelihood ratios. A change of spread shows unevenly from event to event, and so gets a deeper reserve.
FIRST_HOLD, FULL_HOLD, SPREAD_HOLD = f32(3), f32(5), f32(12)
FULL_LEVEL_HOLD = f32(8)
# Standard deviations from the anchor.
FAR_WHEN_STEADY, FAR_WHEN_WANDERING, FAR_AFTER_JUMP = f32(2.3), f32(3.5), f32(2.5)


@step
def weigh(group: Fields, policy: Record) -> bool:
    """Set `change` and `novelty` from the detectors that are on. Return whether rules excuse a change."""
    change = larger(group.kliep * policy.kliep, group.ulsif * policy.ulsif)
    novelty = clip(group.novelty, 0, 1e6) * policy.novelty
    residue = group.residue * where(group.involved > 0, 1, 1.3)
    least = where(group.distance >= residue, group.min_change, np.inf)
    group.change = where((group.excursion >= least) | (change < UNWANTED), change, UNWANTED)
    group.novelty = where((outward(group) >= least) | (novelty < UNWANTED), novelty, UNWANTED)
    return bool(any_lane((change >= UNWANTED) & (group.excursion < group.min_change)))


@step
def _join(group: Record, lane: int, late: bool) -> None:
    group.involved[lane] = 1
    group.hold[lane] = group.level_hold[lane] = group.linger[lane] = group.confirmed[lane] = 0
    for k in range(RATIOS):
        group.mixture[SLOW, k, lane] = group.mixture[FAST, k, lane]
    looseness = group.looseness[lane]
    far = FAR_WHEN_WANDERING + 2 * looseness if group.wanders[lane] else FAR_WHEN_STEADY
    if abs(group.residual[lane]) > min(group.limits[0, lane], group.limits[1, lane]):
        far = min(far, max(abs(group.deviation[lane]) / 2, FAR_AFTER_JUMP))
    # A loose view that wanders off during another's fault is no reason to keep that fault open.
    group.far[lane] = far + 100 * looseness * late


@step
def _stays(group: Record, lane: int, policy: Record, ulsif_scored: bool) -> bool:
    group.linger[lane] -= 1
    if group.present[lane] > 0:
        if group.hold[lane] > 0:
            wider = group.mixture[SLOW, WIDER, lane] + group.mixture[SLOW, FAR_WIDER, lane]
            full = FULL_HOLD + SPREAD_HOLD * wider * (
                abs(group.sustained[lane]) < abs(group.distance[lane]) / 2
            )
            support = clip(group.log_ratio[lane] - f32(0.03), f32(-2), f32(4))
            group.hold[lane] = clip(group.hold[lane] + support, f32(0), larger(full, group.hold[lane]))
            if group.hold[lane] >= FULL_HOLD and not group.confirmed[lane]:
                group.confirmed[lane], group.linger[lane] = 1, 0
        beyond = clip(abs(group.deviation[lane]) - group.far[lane], f32(-2), f32(1))
        group.level_hold[lane] = clip(group.level_hold[lane] + beyond, f32(0), FULL_LEVEL_HOLD)
    else:
        group.hold[lane] -= f32(0.1)
        group.level_hold[lane] -= f32(0.1)
    if group.change[lane] >= 1:
        if group.kliep[lane] * policy.kliep >= 1:
            group.hold[lane] = larger(group.hold[lane], FIRST_HOLD)
        elif not group.confirmed[lane] and (ulsif_scored or group.hold[lane] <= 0):
            # uLSIF's windows outlast a change, so they hold only one that KLIEP's ratio cannot see.
            group.hold[lane] = larger(group.hold[lane], FIRST_HOLD)
            group.linger[lane] = 4 * BLOCK + 1
    if group.novelty[lane] >= 1 or (group.kliep[lane] > BREWING and not group.confirmed[lane]):
        group.linger[lane] = larger(group.linger[lane], f32(2))
    counts = (
        group.excursion[lane] >= group.min_change[lane] / 2 and group.distance[lane] >= group.residue[lane]
    )
    return bool(group.linger[lane] > 0 or (counts and (group.hold[lane] > 0 or group.level_hold[lane] > 0)))


@step
def follow(group: Record, policy: Record, ulsif_scored: bool, late: bool) -> bool:
    """Move each view into or out of the episode; return whether any is in it."""
    troubled = False
    for lane in range(LANES):
        if not group.involved[lane] and (group.change[lane] >= 1 or group.novelty[lane] >= 1):
            _join(group, lane, late)
        if group.involved[lane]:
            if _stays(group, lane, policy, ulsif_scored):
                troubled = True
            else:
                group.anchor[lane] += group.looseness[lane] * group.deviation[lane]
                release(group, lane)
    return troubled


@step
def release(group: Record, lane: int) -> None:
    group.involved[lane] = 0
    reset_kliep(group, lane)
    reset_ulsif(group, lane)
