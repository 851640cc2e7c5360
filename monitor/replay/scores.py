"""The file that --scores writes: one row for each input row, in input order."""

from itertools import repeat
from pathlib import Path

import numpy as np
import polars as pl

from monitor.engine.results import State, Verdicts
from monitor.errors import UserError
from monitor.pipeline.source import Batch

_STATES = pl.Series([state.name.lower() for state in State])
_UNREADABLE = b",,unreadable,,,0\n"
_FORMULA = r"^(\s*[=@]|[\t\r]|\s*[-+].*[^\d.])"


class ScoresFile:
    def __init__(self, path: Path) -> None:
        try:
            self._file = path.open("wb")
        except OSError as error:
            raise UserError(f"Cannot write scores to {path}: {error.strerror}.") from None
        self._file.write(b"key,time,state,change_score,novelty_score,alarm\n")
        self._rows = 0

    def write(self, batch: Batch, verdicts: Verdicts) -> None:
        assert batch.rows is not None
        frame = pl.DataFrame(
            {
                "key": spreadsheet_text(batch.keys),
                "time": batch.times,
                "state": _STATES.gather(verdicts.state),
                "change_score": verdicts.change_score,
                "novelty_score": verdicts.novelty_score,
                "alarm": verdicts.alarm.view("u1"),
            }
        )
        self.finish(int(batch.rows[0]))
        end = int(batch.rows[-1]) + 1
        if end - self._rows > len(frame):
            places = np.full(end - self._rows, np.nan)
            places[batch.rows - self._rows] = np.arange(len(frame))
            frame = frame.select(pl.all().gather(pl.Series(places, nan_to_null=True).cast(pl.UInt32)))
            frame = frame.with_columns(pl.col("state").fill_null("unreadable"), pl.col("alarm").fill_null(0))
        self._file.flush()  # polars writes to the descriptor
        frame.write_csv(self._file, include_header=False, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
        self._rows = end

    def finish(self, rows: int) -> None:
        """Mark the rows before this one that never reached the engine."""
        self._file.writelines(repeat(_UNREADABLE, rows - self._rows))
        self._rows = rows

    def close(self) -> None:
        self._file.close()


def spreadsheet_text(labels: pl.Series) -> pl.Series:
    """Put an apostrophe before each label that a spreadsheet would run as a formula."""
    distinct = labels.unique()
    risky = distinct.filter(distinct.str.contains(_FORMULA))
    return labels.replace(risky, "'" + risky) if len(risky) else labels
