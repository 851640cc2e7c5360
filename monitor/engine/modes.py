"""Operating modes: each has its own model, and those not in use are set aside."""

from hashlib import blake2b

import numpy as np

from monitor.engine import models
from monitor.engine.compiled.layout import Table
from monitor.engine.store import Key
from monitor.engine.story import Mode

MOST_MODES = 8
LOOK_BACK = 32


def label_code(label: object) -> int:
    """A stable number for a mode's name; 0 when none is stated."""
    if label is None or label != label or label == "":
        return 0
    text = str(int(label) if isinstance(label, float) and label.is_integer() else label)
    digest = blake2b(ascii(text.strip().lower()).encode(), digest_size=7).digest()
    return int.from_bytes(digest) + 1


def set_aside(key: Key) -> None:
    story = key.story
    story.modes.append(Mode(story.label, models.capture(key)))
    del story.modes[:-MOST_MODES]


def _switch(key: Key, index: int) -> None:
    mode = key.story.modes.pop(index)
    set_aside(key)
    models.install(key, mode.model)
    key.story.label = mode.label
    key.resume()


def enter_named(key: Key, label: int) -> None:
    story = key.story
    if story.label in (0, label):
        key.resume()
    elif known := [i for i, mode in enumerate(story.modes) if mode.label == label]:
        _switch(key, known[-1])
    else:
        set_aside(key)
        key.start_learning()
    story.label = label


def return_to_known(key: Key, events: int) -> bool:
    """Switch to a mode set aside, if the latest `events` fit it and not the present one."""
    story = key.story
    candidates = [i for i, mode in enumerate(story.modes) if mode.label == story.label]
    if not candidates:
        return False
    rows = key.latest(min(events, LOOK_BACK))[:, ~key.store.rules["context"]]

    def misfit(channels: Table) -> tuple[float, float]:
        """The rows' negative log likelihood, and the worst channel's mean square in standard deviations."""
        channels = channels[~key.store.rules["context"]]
        spread = np.maximum(channels["spread"], 1e-9 * abs(channels["mean"]) + 1e-30)
        squares = np.nan_to_num((rows - channels["mean"]) / spread).clip(-1e9, 1e9) ** 2
        return float((squares / 2 + np.log(spread)).sum()), float(squares.mean(axis=0).max())

    (loss, worst), index = min((misfit(models.channels_of(story.modes[i].model)), i) for i in candidates)
    if worst > 6 + 12 / len(rows) or loss > misfit(key.channels)[0] - 5:
        return False
    key.mark(events, healthy=False)
    _switch(key, index)
    return True
