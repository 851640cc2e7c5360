import json
import re
from pathlib import Path

import pytest
import yaml

from monitor.config.loader import load_config, parse_config
from monitor.config.schema import EventsConfig
from monitor.errors import UserError
from monitor.setup.draft import draft
from monitor.setup.samples import sample_lines
from monitor.setup.shapes import infer_kinds
from tests.cli.pumps import pumps, read_alerts

CONFIGS = Path(__file__).parents[2] / "configs"
EXAMPLES = {
    path.stem: messages
    for path in sorted(CONFIGS.glob("*.yaml"))
    if (messages := re.findall(r"^# message: (.+)$", path.read_text(), re.MULTILINE))
}
NAMES = [
    "yes",
    "007",
    "a: b # c",
    'say "x"\nsinks: []',
    "=1+1",
    "<script>",
    "[x], {y}",
    "Größe °C",
    "\x1b[2J",
]


def drafted(messages):
    """The config that `init` writes for a topic of these messages."""
    Path("m.jsonl").write_text("\n".join(m if isinstance(m, str) else json.dumps(m) for m in messages))
    kafka = load_config(CONFIGS / "kafka.yaml").source.kafka
    text = draft(kafka, infer_kinds(sample_lines(Path("m.jsonl"), "sensors"), kafka, EventsConfig()), {})
    Path("c.yaml").write_text(text)
    return parse_config(text.encode())


def test_a_drafted_config_checks_and_runs_as_the_file_replays(ratiowatch):
    frame = pumps(1500).rename({"pump": "Machine ID"})
    frame = frame.with_columns(frame["flow"].scatter(range(2601, 2700, 2), 20.5), note=frame["Machine ID"])
    frame.write_csv("in.csv", separator=";", decimal_comma=True)
    assert ratiowatch("init", "in.csv", "-o", "c.yaml").code == 0
    text = Path("c.yaml").read_text()
    assert text == ratiowatch("init", "in.csv").out and "# left out: note (not numbers)" in text
    assert "exists already" in ratiowatch("init", "in.csv", "-o", "c.yaml").err
    first = f"-> a  2026-01-01T00:00:00.000Z  flow={frame['flow'][0]}, temp={frame['temp'][0]}"
    assert first in ratiowatch("check", "c.yaml").out

    config = yaml.safe_load(text) | {
        "http": {"listen": "127.0.0.1:0"},
        "sinks": [{"file": {"path": "run.jsonl"}}],
    }
    config["source"]["file"]["follow"] = False
    Path("c.yaml").write_text(yaml.safe_dump(config))
    ratiowatch("run", "c.yaml")
    ratiowatch("replay", "in.csv", "--alerts", "replay.jsonl")
    assert read_alerts("run.jsonl") == read_alerts("replay.jsonl") != []


def test_the_commented_settings_are_valid(ratiowatch):
    pumps().write_csv("in.csv")
    body = ratiowatch("init", "in.csv", "--key", "pump").out.partition("source:")[2]
    config = parse_config(("source:" + re.sub(r"(?m)^( +)# ", r"\1", body)).encode())
    assert config.detector.per_channel["flow"].high and config.http.token and len(config.sinks) == 3


def test_any_name_stays_a_name(ratiowatch):
    config = drafted([{"machine": "\x1b[1m", **dict.fromkeys(NAMES, 1.5)}])
    assert config.events.channels == NAMES
    shown = ratiowatch("check", "c.yaml", "--messages", "m.jsonl").out
    assert "\\x1b[2J=1.5" in shown and "\x1b" not in shown


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_reads_its_messages_and_init_finds_the_same_reading(ratiowatch, name):
    def readings(config):
        result = ratiowatch("check", config, "--messages", "m.jsonl")
        assert result.code == 0 and "rejected" not in result.out
        lines = [line for line in result.out.splitlines() if line.startswith("  -> ")]
        # Messages with no time take the clock's, and the example with two kinds prefixes its keys.
        return [re.sub(r"pump/|(?<=default  )\S+", "", line).split(", current")[0] for line in lines]

    drafted(EXAMPLES[name])
    expected = readings(CONFIGS / f"{name}.yaml")
    assert "flow=32.1" in expected[0] and expected[-1].endswith("=4.2")
    assert readings("c.yaml") == expected


def test_init_finds_kinds_of_equipment_and_the_period_of_tags(ratiowatch):
    tags = {"host": "gateway", "asset": "x"}
    metrics = [{"name": n, "tags": tags, "fields": {f: 1}, "timestamp": 1e9} for n, f in ("pa", "fb")]
    kinds = drafted([{"metrics": metrics}]).equipment
    assert {name: (k.events.match, k.events.key, k.events.channels) for name, k in kinds.items()} == {
        "p": ({"name": "p"}, "asset", ["a"]),
        "f": ({"name": "f"}, "asset", ["b"]),
    }
    events = drafted({"tag": t, "value": 1, "ts": 1767225600 + 5 * n} for n in range(9) for t in "xy").events
    assert (events.channels, events.tags.every) == (["x", "y"], "5s")


@pytest.mark.parametrize(
    ("message", "cause"), [("oops", "not JSON"), ("\0\0\0\0\1", "Avro"), ('{"a": "b"}', "numbers")]
)
def test_init_explains_messages_that_it_cannot_use(ratiowatch, message, cause):
    with pytest.raises(UserError, match=cause):
        drafted([message])


def test_check_shows_what_would_go_wrong(ratiowatch):
    good = {"machine": "m", "time": 1767225600, "flow": "fast", "pressure": 4}
    Path("m.jsonl").write_text("\n".join([json.dumps(good), json.dumps(good | {"time": "noon"}), "{"]))
    result = ratiowatch("check", CONFIGS / "kafka.yaml", "--messages", "m.jsonl")
    for words in ("time is missing, or is not a time", "not JSON", "flow is 'fast'", "sample: flow, current"):
        assert words in result.out
    assert result.code == 0
    assert ratiowatch("check", CONFIGS / "kafka-nested.yaml", "--messages", "m.jsonl").code == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"events": {"channels": ["flwo"]}}, "Did you mean 'flow'?"),
        ({"events": {}}, "channels is missing"),
        ({"detector": {"refrence": 5}}, "Did you mean 'reference'?"),
        ({"detector": {"per_channel": {"speed": {"high": 1}}}}, "speed"),
        ({"baseline": "absent.csv"}, "Cannot read absent.csv"),
    ],
)
def test_check_fails_where_run_would(ratiowatch, settings, message):
    pumps().write_csv("in.csv")
    config = {"source": {"file": {"path": "in.csv"}}, "events": {"channels": ["flow"]}} | settings
    Path("c.yaml").write_text(yaml.safe_dump(config))
    result = ratiowatch("check", "c.yaml")
    assert result.code == 1 and message in result.err


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_example_checks_and_nothing_is_written(ratiowatch, path):
    assert "is valid" in ratiowatch("check", path, "--offline").out
    assert list(Path().iterdir()) == []
