from operator import itemgetter

import numpy as np
import pytest

from monitor.config.schema import Config
from monitor.errors import UserError
from monitor.kafka import formats, merge
from monitor.kafka.clients.base import MAX_RECORD_BYTES, Partition, Records
from monitor.kafka.merge import Merge
from monitor.kafka.repartition import Repartition
from monitor.kafka.statelog import Progress
from monitor.messages.decoder import Decoder
from monitor.pipeline.rejections import Rejections
from monitor.validation import convert
from tests.messages.feed import records

PARTITIONS = [Partition("t", number) for number in range(3)]


@pytest.mark.parametrize("ties", [1, 20, 2000])
@pytest.mark.parametrize("seed", range(3))
def test_a_backlog_comes_out_in_time_order_however_it_is_fetched(seed, ties, monkeypatch):
    monkeypatch.setattr(merge, "_BUFFER_BYTES", 60_000)
    rng = np.random.default_rng(seed)
    where = rng.choice(3, 2000, p=[0.7, 0.25, 0.05])
    logs = {
        partition: (np.flatnonzero(where == partition.number) // ties).tolist() for partition in PARTITIONS
    }
    ends = {partition: len(log) for partition, log in logs.items()}
    merging, read, released = Merge(PARTITIONS), dict.fromkeys(PARTITIONS, 0), []
    while read != ends:
        readable = [p for p in PARTITIONS if read[p] < ends[p] and p not in merging.full()]
        partition = readable[rng.integers(len(readable))]
        raw = [(None, stamp) for stamp in logs[partition][read[partition] :][: rng.integers(1, 200)]]
        offsets = read[partition] + np.arange(len(raw))
        origins = np.zeros(len(raw), np.intp)
        merging.add(
            Records([partition], origins, offsets, [b""] * len(raw), raw, itemgetter(0), itemgetter(1))
        )
        read[partition] += len(raw)
        released += [due.timestamps().tolist() for due in merging.release(read, ends, ends)]
    assert [stamp for due in released for stamp in due] == [number // ties for number in range(2000)]
    if ties < 2000:  # Records with one timestamp leave together, unless they overflow the buffer.
        assert sum(len(set(due)) for due in released) == 2000 // ties


class OneHome:
    def home(self, key, shards):
        return 0


def test_parcels_fit_a_record_and_are_read_by_channel_name():
    def config(channels):
        return convert({"events": {"channels": channels}}, Config)

    wide = config([f"c{number}" for number in range(1000)])
    batch = records(*({"c7": number} for number in range(300)))
    rounds = Repartition(wide, "t", 1, Rejections()).wrap(
        batch, Decoder(wide).decode(batch).rows, {batch.partitions[0]: "s"}, OneHome()
    )
    parcels = [message.value for [message] in rounds]
    assert len(parcels) > 1 and max(map(len, parcels)) <= MAX_RECORD_BYTES
    receiver = Repartition(config(["new", "c7"]), "t", 1, Rejections())
    values = np.vstack([receiver.unwrap(parcel)[1][0].rows.values for parcel in parcels])
    np.testing.assert_array_equal(values, [[np.nan, number] for number in range(300)])
    assert receiver.unwrap(parcels[-1])[2] == {"s": 300}


def test_records_of_the_first_release_stay_readable_and_later_ones_are_refused(monkeypatch):
    first = bytes.fromhex("be6a7eb70182a9706f736974696f6e7381a17305a673686172647302")
    assert formats.unpack(first, Progress) == Progress({"s": 5}, 2)
    monkeypatch.setattr(formats, "VERSION", 0)
    with pytest.raises(UserError, match="later version"):
        formats.unpack(first, Progress)
