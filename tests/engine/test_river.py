"""river, both ways."""

import doctest

import numpy as np
import pytest
from river import anomaly, checks, datasets, drift, linear_model, preprocessing

import monitor.river
from monitor.errors import UserError
from monitor.river import ChangeDetector, NoveltyDetector
from tests.engine.streams import monitor_for, noise, notices, run, statuses


class Spiky:
    """Stands in for the data set that river's checks would download."""

    def take(self, count):
        values = noise(count, 5)
        values[150::97, 2] += 15
        return [(dict(zip("abcde", row, strict=True)), int(row[2] > 8)) for row in values.tolist()]


@pytest.mark.parametrize("detector", [ChangeDetector(), NoveltyDetector(reference=100)])
def test_rivers_checks_pass(detector, monkeypatch):
    monkeypatch.setattr(datasets, "CreditCard", Spiky)
    checks.check_estimator(detector)


def test_the_docstring_examples():
    failed, attempted = doctest.testmod(monitor.river)
    assert attempted and not failed


def test_the_change_detector_drives_retraining():
    detector = ChangeDetector(reference=300, min_shift=0)
    model = drift.DriftRetrainingClassifier(
        linear_model.LogisticRegression(), detector, train_in_background=False
    )
    first, replaced_at = model.model, []
    for i, x in enumerate(noise(900, 1)[:, 0].tolist()):
        model.learn_one({"x": x}, (x > 0) == (i < 700))
        if model.model is not first:
            replaced_at.append(i)
    assert 700 <= replaced_at[0] < 740


def test_the_novelty_detector_works_in_a_pipeline():
    model = preprocessing.StandardScaler() | anomaly.ThresholdFilter(NoveltyDetector(reference=200), 1)
    rows = Spiky().take(600)
    flagged = []
    for x, label in rows[151:]:
        flagged.append((model[-1].classify(model.score_one(x)), label))
        if not label:
            model.learn_one(x)
    assert all(flag == label for flag, label in flagged[210:]) and (True, 1) in flagged


def test_a_second_opinion_gives_notices_and_no_alarm():
    values = noise(2500)
    values[1500:, 1] += 0.7
    verdicts = run(values, second_opinions=[{"name": "drift.ADWIN", "params": {"delta": 1e-4}}])
    fired, ended = notices(verdicts, "second_opinion")
    assert (fired.severity, fired.channels[0].name, ended.status) == ("info", "c1", "resolved")
    assert 1500 < fired.event < 1700 and not verdicts.alarm.any()
    assert verdicts.alert_rows[0] == fired.event - 1


def test_an_anomaly_detector_can_be_a_second_opinion():
    values = noise(420)
    values[400:] = np.where(np.arange(20)[:, None] % 2, 9, -9) + values[400:]
    opinion = {"name": "anomaly.HalfSpaceTrees", "params": {"seed": 0, "window_size": 50}, "quantile": 0.99}
    found = notices(run(values, reference=398, second_opinions=[opinion]), "second_opinion")
    assert statuses(found) == ["firing"] and found[0].event > 400


@pytest.mark.parametrize(
    ("opinion", "message"),
    [
        ({"name": "drift.Adwin"}, "river has no detector drift.Adwin"),
        ({"name": "drift.ADWIN", "params": {"dlta": 1}}, "refuses its params"),
        ({"name": "os.system"}, "must be text that matches"),
    ],
)
def test_bad_second_opinions(opinion, message):
    with pytest.raises(UserError, match=message):
        monitor_for(noise(1), second_opinions=[opinion])
