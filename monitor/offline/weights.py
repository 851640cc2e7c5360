"""Row weights that make one file resemble another."""

import logging
import warnings
from pathlib import Path

from estimators import DensityRatio, OverlapWarning
from monitor.config.schema import EventsConfig
from monitor.errors import UserError
from monitor.offline.tables import progress_bar, read_tables

log = logging.getLogger(__name__)


def print_weights(source: Path, target: Path, events: EventsConfig) -> None:
    with progress_bar() as progress, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", OverlapWarning)
        progress.add_task("Fitting", total=None)
        names, (rows, goal) = read_tables([source, target], events)
        model = DensityRatio().fit(goal.values, rows.values)
    for warning in caught:
        log.warning("Warning: %s", warning.message)
    if not model.weights_.any():
        raise UserError(f"No row of {source} is like those of {target}, so every weight is 0.")
    log.info("Matched on %s, with %r.", ", ".join(names), model.estimator_)
    log.info(
        "Effective sample size: %s of %s rows.",
        f"{model.effective_sample_size_:,.0f}",
        f"{len(rows.values):,}",
    )
    rows.print_csv(weight=model.weights_ / model.weights_.mean())
