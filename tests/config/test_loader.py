from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.config.loader import load_config, parse_config
from monitor.config.schema import Config
from monitor.errors import UserError

ROOT = Path(__file__).parents[2]
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("detecter: {}", "detecter is not a setting. Did you mean 'detector'?"),
        ("detector: {refrence: 5}", "detector.refrence is not a setting. Did you mean 'reference'?"),
        (
            "detector: {reference: 5}",
            "detector.reference is 5, but must be a whole number that is at least 50",
        ),
        ("detector: {false_alarm_every: often}", "'often' is not a duration"),
        (
            "detector: {per_channel: {flow: {direction: left}}}",
            "flow.direction is 'left', but must be one of",
        ),
        ("detector: {per_channel: {flow: {low: 2, high: 1}}}", "detector.per_channel.flow: low (2) must be"),
        ("events: {channels: flow}", "events.channels is 'flow', but must be a list"),
        ("events: {key: a, channels: [a]}", "'a' is named twice"),
        ("events: {time_format: dayfirst}", "Did you mean 'day-first'?"),
        ("events: {timezone: Berlin}", "such as Europe/Berlin"),
        ("source: {file: {}}", "source.file.path is missing"),
        ("sinks: [{log: {}}, {fiel: {}}]", "sinks[1].fiel is not a setting. Did you mean 'file'?"),
        ("state: {checkpoint_every: 30}", "state.checkpoint_every is 30, but must be a duration such as"),
        ("keys: {expire_after: soon}", "keys: expire_after: 'soon' is not a duration"),
        ("http: {listen: ':9464'}", "must be a host and a port"),
        ("keys: {}\nkeys: {}", "keys is set again on line 2"),
        ("keys: {}\nhttp: [", "not valid YAML at line 2"),
        ("- a", "must be a mapping"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("[" * 10_000, "nested more than"),
        (BOMB, "aliases"),
        ("detector: {second_opinions: [{name: drift.ADWIN, params: &a {x: *a}}]}", "an alias of itself"),
        ("detector: {reference: 0x" + "f" * 5000 + "}", "line 1 has too many digits"),
        ("a: 1" + ":1" * 500 + ".5", "not valid YAML"),
        ("#" * 2_000_000, "larger than 1 MB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_names_the_setting_and_the_fix(text, message):
    with pytest.raises(UserError) as raised:
        parse_config(text.encode())
    assert message in str(raised.value)


def test_numbers_and_shared_settings_as_yaml_writes_them():
    config = parse_config(
        b"equipment: {a: {detector: &d {min_shift: 1e-3}}, b: {detector: {<<: *d, seed: 1}}}"
    )
    assert [(kind.detector.min_shift, kind.detector.seed) for kind in config.kinds().values()] == [
        (0.001, 0),
        (0.001, 1),
    ]


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.yaml")), ids=lambda path: path.name)
def test_examples_load(path):
    assert load_config(path) != Config()


WORDS = [
    "detector",
    "events",
    "sinks",
    "reference",
    "channels",
    ": ",
    "- ",
    "\n",
    "  ",
    "{",
    "}",
    "[",
    "]",
    ", ",
]
WORDS += ["&a ", "*a ", "<<", "1", "2026-13-01", "!!int ", "!!set ", "null", "? "]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(WORDS).map(str.encode) | st.binary(max_size=2), max_size=15))
def test_any_bytes_give_a_config_or_a_clear_error(pieces):
    with suppress(UserError):
        assert isinstance(parse_config(b"".join(pieces)), Config)
