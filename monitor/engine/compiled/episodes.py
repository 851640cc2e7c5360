"""When a view joins an episode, and when it leaves."""

from monitor.engine.compiled.jit import clip, f32, larger, step
from monitor.engine.compiled.kliep import FAST, SLOW, reset_kliep
from monitor.engine.compiled.layout import BLOCK, LANES, RATIOS, Record
from monitor.engine.compiled.novelty import note_extreme
from monitor.engine.compiled.ulsif import reset_ulsif
from monitor.engine.compiled.whitening import SLOWEST

UNWANTED = f32(0.9)  # the most that a change can score when the channel's rules exclude it


@step
def weigh(group: Record, policy: Record) -> None:
    """Set `change` and `novelty` from the detectors that are on, within each channel's rules."""
    for lane in range(LANES):
        anchor = group.memory[SLOWEST, lane] * group.wanders[lane]
        anchor = group.anchor[lane] if group.involved[lane] > 0 else anchor
        group.anchor[lane] = anchor
        deviation, direction = group.signal[lane] - anchor, group.direction[lane]
        deviation = abs(deviation) if direction == 0 else deviation * direction
        group.excursion[lane] += f32(1 / 8) * (deviation - group.excursion[lane]) * group.present[lane]
        change = larger(group.kliep[lane] * policy.kliep, group.ulsif[lane] * policy.ulsif)
        novelty = group.novelty[lane] * policy.novelty
        least = group.min_change[lane]
        group.change[lane] = change if group.excursion[lane] >= least or change < UNWANTED else UNWANTED
        group.novelty[lane] = novelty if deviation >= least or novelty < UNWANTED else UNWANTED


@step
def follow(group: Record, policy: Record) -> bool:
    """Move each view into or out of the episode; return whether any is in it."""
    troubled = False
    for lane in range(LANES):
        changed, novel = group.change[lane] >= 1, group.novelty[lane] >= 1
        if group.involved[lane] == 0:
            if not (changed or novel):
                continue
            group.involved[lane] = 1
            group.hold[lane] = group.level_hold[lane] = group.linger[lane] = 0
            for k in range(RATIOS):
                group.mixture[SLOW, k, lane] = group.mixture[FAST, k, lane]
            if novel and policy.t[17] > 0:
                z = group.residual[lane]
                side = int(z < 0)
                peak = min(abs(z), group.limits[side, lane] * policy.t[17])
                note_extreme(group, lane, side, peak / (group.scale[lane] * group.gain[lane]))
                z = group.signal[lane]
                side = int(z < 0)
                peak = min(abs(z), group.level_limits[side, lane] * policy.t[17])
                note_extreme(group, lane, 2 + side, peak / group.scale[lane])
        group.linger[lane] -= 1
        if group.present[lane] > 0:
            slack = policy.t[18] * group.min_shift[lane] - f32(0.03)
            gain = clip(group.log_ratio[lane] + slack, -policy.t[19], f32(1))
            if group.hold[lane] > 0:
                group.hold[lane] = clip(group.hold[lane] + gain, f32(0), policy.t[20])
            away = clip(
                abs(group.signal[lane] - group.anchor[lane])
                - policy.t[21]
                - policy.t[44] * group.wanders[lane],
                f32(-2),
                f32(1),
            )
            group.level_hold[lane] = clip(group.level_hold[lane] + away, f32(0), policy.t[22])
        else:
            group.hold[lane] -= f32(0.1)
            group.level_hold[lane] -= f32(0.1)
        if changed:
            group.hold[lane] = larger(group.hold[lane], policy.t[23])
            if group.kliep[lane] * policy.kliep < 1:
                group.linger[lane] = BLOCK
        if novel:
            group.linger[lane] = larger(group.linger[lane], f32(2))
        wanted = group.excursion[lane] >= f32(0.5) * group.min_change[lane]
        if group.linger[lane] > 0 or (wanted and (group.hold[lane] > 0 or group.level_hold[lane] > 0)):
            troubled = True
        else:
            release(group, lane)
    return troubled


@step
def release(group: Record, lane: int) -> None:
    group.involved[lane] = 0
    reset_kliep(group, lane)
    reset_ulsif(group, lane)
