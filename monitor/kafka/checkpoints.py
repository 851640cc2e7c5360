"""Saves shards a few megabytes at a time, in the background, so that detection never waits for long."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from functools import partial

from monitor.kafka.background import in_background
from monitor.kafka.clients.base import KafkaFailure, Message, problems
from monitor.kafka.shards import Shard, Shards
from monitor.kafka.statelog import Positions, Progress

_SLICE_BYTES = 4 << 20
_MEAN_BYTES_PER_S = 4 << 20
"""A large fleet is saved less often, or its state would be most of the cluster's traffic."""


class Checkpoints:
    """Each key is saved with its own positions. A shard's progress moves once all its keys are saved.

    `on_saved` then hears of the shard, its progress, and the keys that were deleted.
    """

    def __init__(
        self,
        shards: Shards,
        count: int,
        every_s: float,
        on_saved: Callable[[Shard, Positions, set[str]], None],
    ) -> None:
        self._shards, self._count, self._every_s, self._on_saved = shards, count, every_s, on_saved
        self._latest: dict[Shard, tuple[float, int]] = {}
        """When each shard's last checkpoint began, in epoch seconds, and its size."""
        self._current: tuple[Shard, Iterator[Future[None]]] | None = None
        self._writing: Future[None] | None = None

    def oldest(self) -> float | None:
        return min((began for began, _ in list(self._latest.values())), default=None)

    def step(self) -> None:
        """Start the next write, if one is due and the last has ended."""
        held = self._shards.held.values()
        self._latest = {shard: self._latest.get(shard) or (time.time(), 0) for shard in held}
        if self._current is None and self._latest:
            shard = min(self._latest, key=self._latest.__getitem__)
            age_s = time.time() - self._latest[shard][0]
            size = sum(size for _, size in self._latest.values())
            if not 0 <= age_s < max(self._every_s, size / _MEAN_BYTES_PER_S):
                self._current = shard, self._writes(shard)
        if self._writing is None or self._writing.done():
            self._advance()

    def save(self, shard: Shard) -> bool:
        """Save at once, and return whether that worked. If not, the shard is dropped."""
        self._finish()
        if shard.number in self._shards.held:
            self._current = shard, self._writes(shard)
            self._finish()
        return shard.number in self._shards.held

    def save_keys(self, keys: list[str]) -> None:
        """Save some keys at once, ahead of their shards. A shard that cannot be written to is dropped."""
        if self._writing:
            wait([self._writing])  # It may hold older states of the same keys.
        for shard in list(self._shards.held.values()):
            try:
                for messages in self._slices(self._shards.keys_of(shard).intersection(keys)):
                    if messages:
                        shard.log.write(messages)
            except KafkaFailure as error:
                self._give_up(shard, error)

    def save_and_drop(self, shard: Shard) -> bool:
        saved = self.save(shard)
        self.drop(shard)
        return saved

    def drop(self, shard: Shard) -> None:
        if self._current and self._current[0] is shard:
            self._current = self._writing = None
        if self._shards.held.get(shard.number) is shard:
            self._shards.drop(shard)
            in_background(shard.log.close)

    def _finish(self) -> None:
        while self._current:
            self._advance()

    def _advance(self) -> None:
        if self._current is None:
            return
        shard, writes = self._current
        try:
            self._writing = next(writes)
        except StopIteration:
            self._current = self._writing = None
        except KafkaFailure as error:
            self._give_up(shard, error)

    def _give_up(self, shard: Shard, error: KafkaFailure) -> None:
        # Perhaps another worker has it now. If not, it is loaded again from what was saved.
        problems.add("checkpoint", f"Cannot save shard {shard.number}: {error}")
        self.drop(shard)

    def _slices(self, keys: Iterable[str], *last: Message) -> Iterator[list[Message]]:
        """Each slice holds its keys as they are when it is asked for. `last` ends the final one."""
        remaining = iter(keys)
        while True:
            messages: list[Message] = []
            size = 0
            for records in self._shards.export(remaining):
                messages += records
                if (size := size + _size(records)) >= _SLICE_BYTES:
                    break
            else:
                yield [*messages, *last]
                return
            yield messages

    def _writes(self, shard: Shard) -> Iterator[Future[None]]:
        began, total = time.time(), 0
        progress = Progress(dict(shard.positions), self._count)
        keys = self._shards.take_unsaved(shard)
        for messages in self._slices(keys, shard.log.progress_message(progress)):
            total += _size(messages)
            writing = in_background(partial(shard.log.write, messages))
            yield writing
            writing.result()
        self._latest = self._latest | {shard: (began, total)}
        self._on_saved(shard, progress.positions, {key for key in keys if key not in self._shards})


def _size(messages: list[Message]) -> int:
    return sum(len(message.value or b"") for message in messages)
