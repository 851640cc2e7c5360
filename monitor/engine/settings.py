"""Detector settings: the `detector` section of the config, and the arguments of `Monitor`."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from monitor.durations import parse_duration
from monitor.errors import UserError

MAX_CHANNELS = 1000
MAX_REFERENCE = 100_000


class ChannelSettings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """What matters about one channel, in its own units."""

    context: bool = False
    direction: Literal["both", "up", "down"] = "both"
    min_change: Annotated[float, Meta(ge=0)] | None = None
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise UserError(f"low ({self.low:g}) must be below high ({self.high:g})")


class SecondOpinion(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A river detector that runs beside ours, such as `drift.ADWIN` or `anomaly.HalfSpaceTrees`."""

    name: Annotated[str, Meta(pattern=r"^(drift|anomaly)(\.[A-Za-z]\w*)+$")]
    params: dict[str, Any] = {}
    quantile: Annotated[float, Meta(gt=0, lt=1)] = 0.999
    """For an anomaly detector: the quantile of its own past scores above which it speaks up."""


class DetectorSettings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """How every key of one kind of equipment is judged."""

    reference: Annotated[int, Meta(ge=50, le=MAX_REFERENCE)] = 1000
    false_alarm_every: (
        Annotated[int, Meta(ge=100)] | Annotated[str, Meta(description="a duration such as 30d")]
    ) = 100_000
    min_shift: Annotated[float, Meta(ge=0, le=100)] = 1.3
    ulsif: bool = True
    kliep: bool = True
    novelty: bool = True
    retune: bool = True
    accept_after: Annotated[int, Meta(ge=1)] | None = 2
    pin_reference: bool = False
    cycle: (
        Annotated[int, Meta(ge=2)] | Annotated[str, Meta(description="auto, none or a duration such as 1d")]
    ) = "auto"
    off_modes: tuple[str, ...] = ("off",)
    second_opinions: tuple[SecondOpinion, ...] = ()
    per_channel: dict[str, ChannelSettings] = {}
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0

    def __post_init__(self) -> None:
        if isinstance(self.false_alarm_every, str):
            parse_duration(self.false_alarm_every)
        if isinstance(self.cycle, str) and self.cycle not in ("auto", "none"):
            parse_duration(self.cycle)
        if not (self.ulsif or self.kliep or self.novelty):
            raise UserError("ulsif, kliep and novelty are all off. Switch at least one of them on")
