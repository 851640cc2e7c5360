"""One connected worker: takes and gives up shards, and reads their events."""

import time
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import partial

import numpy as np

from monitor.config.schema import Config
from monitor.control.desk import Desk
from monitor.durations import parse_duration
from monitor.kafka import survey
from monitor.kafka.background import in_background
from monitor.kafka.checkpoints import Checkpoints
from monitor.kafka.clients.base import Client, KafkaFailure, Offsets, Partition, Records, problems
from monitor.kafka.cluster import Cluster
from monitor.kafka.commands import Obey, Relay
from monitor.kafka.config import KafkaSourceConfig
from monitor.kafka.cursor import Cursor
from monitor.kafka.directory import Directory
from monitor.kafka.formats import Damaged
from monitor.kafka.membership import Membership
from monitor.kafka.publisher import Publisher
from monitor.kafka.rejected import Rejected
from monitor.kafka.repartition import Repartition
from monitor.kafka.router import Router
from monitor.kafka.shards import Arrival, Shard, Shards
from monitor.kafka.statelog import Positions, StateLog
from monitor.kafka.survey import origins_of
from monitor.messages.decoder import Decoder
from monitor.messages.rows import Rows
from monitor.pipeline.rejections import Rejections
from monitor.pipeline.source import Batch

_TICK_S = 0.25
_POLL_S = 0.02
_FITTING_S = 0.25
_SURVEY_WAIT_S = 1.0
_ROUTER_HEARD_S = 5.0
_ROUTING_SHARD = 0


class Worker:
    """Shard n reads input partitions n, n + shards, and so on; or, once scattered, its repartition partition.

    Between calls to `poll`, the engine holds exactly the events before each shard's positions.
    """

    def __init__(
        self,
        client: Client,
        config: Config,
        kafka: KafkaSourceConfig,
        shards: Shards,
        decoder: Decoder,
        rejections: Rejections,
        desk: Desk,
        obey: Obey,
    ) -> None:
        self._client, self._kafka, self._shards, self._decoder = client, kafka, shards, decoder
        with ExitStack() as stack:
            self._cluster = cluster = Cluster(client, kafka)
            stack.callback(cluster.close)
            self._writer = Publisher(client)
            stack.callback(self._writer.close)
            control = Partition(kafka.control_topic, 0)
            self.directory = Directory(
                client, kafka, self._writer, cluster.offsets([control], end=False)[control]
            )
            stack.callback(self.directory.close)
            self.directory.publish()
            self.cursor = Cursor(client, kafka, cluster)
            stack.callback(self.cursor.close)
            self._membership = Membership(client, kafka)
            stack.callback(self._membership.close)
            self._connections = stack.pop_all()
        every_s = parse_duration(config.state.checkpoint_every)
        self.checkpoints = Checkpoints(shards, cluster.shards, every_s, self._on_saved)
        self.shard_count = cluster.shards
        self._relay = Relay(
            desk, obey, self.directory, self._writer, shards, self.checkpoints, cluster.shards
        )
        self._repartition = Repartition(config, kafka.repartition_topic, cluster.shards, rejections)
        self._rejected = Rejected(rejections, self._writer, kafka.dead_letter_topic)
        self._router: Router | None = None
        self._forwarded: Positions = {}
        self._router_heard_at = -_ROUTER_HEARD_S
        self._grants: dict[int, object] = {}
        self._loading: dict[int, tuple[object, Future[StateLog]]] = {}
        self._streams: dict[Partition, str] = {}
        self._placed_for: object = None
        self._out_of_range = self._surveyed = False
        self._tick_at = 0.0

    @property
    def ready(self) -> bool:
        grants = self._membership.grants
        return self._membership.confirmed() and grants.keys() <= set(self._shards.held)

    @property
    def caught_up(self) -> bool:
        fed = not self.directory.scattered or time.monotonic() - self._router_heard_at < _ROUTER_HEARD_S
        return self.ready and self.cursor.caught_up and fed

    def recover(self, *, out_of_range: bool) -> None:
        """After a failure, read again from the positions that the shards have reached."""
        self._placed_for = None
        self._out_of_range |= out_of_range

    def poll(self) -> list[Batch]:
        self._give_up_shards()
        if not self._membership.confirmed():
            time.sleep(_POLL_S)
            return []
        self._take_shards()
        self.checkpoints.step()
        if time.monotonic() >= self._tick_at:
            self._tick_at = time.monotonic() + _TICK_S
            self._cluster.check()
            self.directory.follow()
            self._membership.commit({self.directory.partition: self.directory.position})
            self.cursor.note_progress()
        self._relay.step(caught_up=self.caught_up and self._placed_for == self._layout())
        if self._placed_for != self._layout():
            self._place()
        return self._read()

    def _read(self) -> list[Batch]:
        """Apart from `poll`, whose frame kafka-python keeps in a cycle each time that a wait runs out."""
        records = self.cursor.poll(_POLL_S)
        if not self._membership.confirmed():  # Frozen while waiting, perhaps.
            self.recover(out_of_range=False)
            return []
        return self._read_scattered(records) if self.directory.scattered else self._read_direct(records)

    def _give_up_shards(self) -> None:
        leaving, grants = self._membership.leaving, self._membership.grants
        for number, shard in list(self._shards.held.items()):
            if grants.get(number) is not self._grants[number]:
                self.checkpoints.drop(shard)
            elif number in leaving:
                self.checkpoints.save_and_drop(shard)
        if leaving:
            self._membership.let_go(leaving)

    def _take_shards(self) -> None:
        """Load in the background. Until it is adopted a shard is in memory twice, so load few at once."""
        grants = self._membership.grants
        for number, (grant, loading) in list(self._loading.items()):
            if loading.done():
                del self._loading[number]
                if grants.get(number) is grant:
                    self._shards.adopt(number, loading.result(), self._cluster.shards)
                    self._grants[number] = grant
                else:
                    in_background(loading.result().close)
        missing = grants.keys() - self._shards.held.keys() - self._loading.keys() - self._membership.leaving
        for number in sorted(missing)[: max(1, self._cluster.shards // 8) - len(self._loading)]:
            self._loading[number] = grants[number], in_background(partial(self._load, number))

    def _load(self, number: int) -> StateLog:
        partition = Partition(self._kafka.state_topic, number)
        return StateLog(
            self._client, self._kafka, number, self._cluster.offsets([partition], end=False)[partition]
        )

    def _layout(self) -> object:
        return list(self._shards.held.values()), self.directory.scattered, self._cluster.streams

    def _place(self) -> None:
        """Point the cursor at what the shards in hand need next."""
        self._placed_for = None
        if self._out_of_range:
            self._cluster.refresh()
        layout, self._streams = self._layout(), self._cluster.streams
        held, scattered = self._shards.held, self.directory.scattered
        routing = scattered and _ROUTING_SHARD in held
        if not routing:
            self._forwarded = {}
        books: dict[Partition, Positions] = {}
        for partition in self._streams:
            shard = held.get(partition.number % self._cluster.shards)
            if shard and scattered == (partition.topic == self._kafka.repartition_topic):
                books[partition] = shard.positions
            elif routing and partition.topic in self._kafka.topics:
                books[partition] = self._forwarded
        offsets = {p: book[self._streams[p]] for p, book in books.items() if self._streams[p] in book}
        if books.keys() - offsets.keys():
            first = self.cursor.first_offsets(self._streams)
            offsets = {partition: offsets.get(partition, first[partition]) for partition in books}
            if self._kafka.start == "latest":  # So that the shards which load later begin at the same moment.
                committed = self._cluster.committed()
                self._membership.commit({p: at for p, at in first.items() if p not in committed})
        kept = self.cursor.within_log(offsets, check_ends=self._out_of_range)
        for partition, offset in kept.items():
            if offset < offsets[partition]:
                self._shards.rewind(self._streams[partition], offset)
            books[partition][self._streams[partition]] = offset
        self.cursor.move(kept)
        inputs = {p: offset for p, offset in kept.items() if p.topic in self._kafka.topics}
        self._router = None
        if routing and inputs:
            beats = self._repartition.heartbeats()
            self._router = Router(inputs, self._cluster, self.cursor, self._writer, self._forward, beats)
        self._placed_for, self._out_of_range = layout, False

    def _on_saved(self, shard: Shard, positions: Positions, deleted: set[str]) -> None:
        own = [self._kafka.repartition_topic] if self.directory.scattered else self._kafka.topics
        self._membership.commit(
            {p: positions[name] for p, name in self._streams.items() if p.topic in own and name in positions}
        )
        with suppress(KafkaFailure):  # A claim that outlives its key does no harm.
            self.directory.forget(deleted)

    def _read_direct(self, records: Records) -> list[Batch]:
        if not records:
            return []
        decoded = self._decoder.decode(records)
        if (count := self._affordable(records, decoded.rows)) < len(records):
            self.cursor.put_back(records.take(np.arange(count, len(records))))
            records = records.take(np.arange(count))
            decoded = self._decoder.decode(records)
        admitted = [rows.filter(self._shards.admitted(rows)) for rows in decoded.rows]
        for rows in admitted:
            if not self.directory.knows(origins := origins_of(rows, records)):
                self._survey()
                if not self.directory.scattered:
                    self.directory.claim(origins)
            if self.directory.scattered:
                return []
        self._rejected.report(records, decoded)
        streams = [self._streams[partition] for partition in records.partitions]
        homes = [
            self._shards.held[partition.number % self._cluster.shards] for partition in records.partitions
        ]
        arrivals = [
            Arrival(rows, records.origins[rows.messages], records.offsets[rows.messages]) for rows in admitted
        ]
        batches = [self._shards.accept(arrival, streams, homes) for arrival in arrivals]
        for partition, offset in records.next_offsets().items():
            homes[records.partitions.index(partition)].positions[self._streams[partition]] = offset
        return batches

    def _affordable(self, records: Records, decoded: list[Rows]) -> int:
        """How many records to take now, so that the fits they bring about do not hold up the next poll."""
        count = len(records)
        for rows in decoded:
            beyond = rows.messages[self._shards.fitting_seconds(rows) > _FITTING_S / len(decoded)]
            count = int(beyond.min(initial=count - 1)) + 1
        return count

    def _survey(self) -> None:
        inputs = self._cluster.inputs()
        if self._surveyed or len(self.directory) or len(inputs) == 1:
            return
        time.sleep(_SURVEY_WAIT_S)  # A feed that has only just begun may not have reached every partition.
        starts = self.cursor.first_offsets(inputs)
        starts |= {p: at for p, at in self._cluster.offsets(inputs, end=False).items() if at > starts[p]}
        samples = survey.sample(
            self._client, self._kafka.group_id, starts, self._cluster.offsets(inputs, end=True)
        )
        if evidence := survey.find_scattered(samples, self._decoder):
            self.directory.declare_scattered(*evidence)
        self._surveyed = True

    def _read_scattered(self, records: Records) -> list[Batch]:
        is_parcel = records.of_topics([self._kafka.repartition_topic])
        # Routing can fail, and must do so before any position moves.
        if self._router:
            self._router.step(records.take(np.flatnonzero(~is_parcel)))
        batches, fitting_s, parcels = [], 0.0, np.flatnonzero(is_parcel)
        for index in parcels.tolist():
            if fitting_s > _FITTING_S:
                self.cursor.put_back(records.take(parcels[parcels >= index]))
                break
            partition = records.partitions[records.origins[index]]
            shard = self._shards.held[partition.number]
            try:
                received = self._receive(shard, records.values[index] or b"")
                fitting_s += sum(self._shards.fitting_seconds(batch).max(initial=0) for batch in received)
                batches += received
            except Damaged as error:
                problems.add("damaged", f"Skipping a record of {partition}: {error}.")
            shard.positions[self._streams[partition]] = int(records.offsets[index]) + 1
        return batches

    def _receive(self, shard: Shard, parcel: bytes) -> list[Batch]:
        streams, arrivals, ends, caught_up = self._repartition.unwrap(parcel)
        if caught_up:
            self._router_heard_at = time.monotonic()
        batches = []
        for arrival in arrivals:
            keep = self._shards.admitted(arrival.rows)
            admitted = Arrival(arrival.rows.filter(keep), arrival.origins[keep], arrival.offsets[keep])
            batches.append(self._shards.accept(admitted, streams, [shard] * len(streams)))
        shard.positions |= {
            stream: end for stream, end in ends.items() if end > shard.positions.get(stream, 0)
        }
        return batches

    def _forward(self, records: Records) -> None:
        decoded = self._decoder.decode(records)
        for parcels in self._repartition.wrap(records, decoded.rows, self._streams, self.directory):
            self._writer.write(parcels)
        self._rejected.report(records, decoded)
        offsets: Offsets = records.next_offsets()
        self._forwarded |= {self._streams[partition]: offset for partition, offset in offsets.items()}
        self._membership.commit(offsets)

    def close(self) -> bool:
        """Save, then leave the group. Return whether everything was saved."""
        self._give_up_shards()
        shards = list(self._shards.held.values())
        saved = all(
            self._membership.confirmed() and self.checkpoints.save_and_drop(shard) for shard in shards
        )
        self._connections.close()
        return saved
