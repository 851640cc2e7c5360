"""Writes the dashboards in dashboards/. Run it after a change: python -m deploy.grafana.generate"""

from pathlib import Path
from typing import Any

from grafana_foundation_sdk.builders import (
    common,
    dashboard,
    prometheus,
    stat,
    statetimeline,
    table,
    timeseries,
)
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

FOLDER = Path(__file__).with_name("dashboards")

_SOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")
_JOB = 'job="$job"'
_KEY = f'{_JOB}, key="$key"'
_STATES = {"learning": "blue", "normal": "green", "incident": "red", "off": "text"}


def _query(expression: str, legend: str = "") -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(_SOURCE).expr(expression).legend_format(legend or "__auto")


def _panel(panel: Any, title: str, span: int, height: int, *queries: prometheus.Dataquery) -> Any:
    targets = [query.ref_id(name) for name, query in zip("ABCD", queries, strict=False)]
    return panel.title(title).datasource(_SOURCE).span(span).height(height).targets(targets)


def _steps(base: str, *above: tuple[float, str]) -> dashboard.ThresholdsConfig:
    steps = [models.Threshold(value, colour) for value, colour in [(None, base), *above]]
    return dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps)


def _number(title: str, expression: str, alarm: str = "", unit: str = "short") -> Any:
    """With an `alarm` colour, it is green at 0 and takes that colour from 1."""
    return (
        _panel(stat.Panel(), title, 4, 4, _query(expression).instant())
        .unit(unit)
        .decimals(0)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(_steps("green", (1, alarm)) if alarm else _steps("text"))
    )


def _lines(title: str, unit: str, *queries: prometheus.Dataquery, span: int = 12) -> Any:
    legend = common.VizLegendOptions().show_legend(True).placement(options.LegendPlacement.BOTTOM)
    return (
        _panel(timeseries.Panel(), title, span, 8, *queries).unit(unit).min(0).fill_opacity(8).legend(legend)
    )


def _scores(title: str, *queries: prometheus.Dataquery, span: int) -> Any:
    dashed = common.GraphThresholdsStyleConfig().mode(options.GraphThresholdsStyleMode.DASHED)
    return (
        _lines(title, "none", *queries, span=span)
        .description("Fractions of the threshold, as they stood at each scrape.")
        .axis_soft_max(1.2)
        .thresholds(_steps("transparent", (1, "red")))
        .thresholds_style(dashed)
    )


def _states(title: str, expression: str, height: int) -> Any:
    names = {
        str(i): models.ValueMappingResult(text=name, color=_STATES[name]) for i, name in enumerate(_STATES)
    }
    return (
        _panel(statetimeline.Panel(), title, 24, height, _query(expression, "{{key}}"))
        .mappings([models.ValueMap(names)])
        .color_scheme(dashboard.FieldColor().mode(models.FieldColorModeId.FIXED))
        .merge_values(True)
        .fill_opacity(80)
    )


def _table(title: str, expression: str, *hidden: str) -> Any:
    query = _query(expression).instant().format(PromQueryFormat.TABLE)
    hide = {"excludeByName": dict.fromkeys(["Time", *hidden], True), "renameByName": {"Value": "share"}}
    carried = "${job:queryparam}&${datasource:queryparam}&${__url_time_range}"
    url = "/d/ratiowatch-machine?var-key=${__value.raw:percentencode}&" + carried
    link = models.DynamicConfigValue("links", [{"title": "This machine", "url": url}])
    return (
        _panel(table.Panel(), title, 12, 8, query)
        .with_transformation(models.DataTransformerConfig("organize", options=hide))
        .override_by_name("key", [link])
        .override_by_name("share", [models.DynamicConfigValue("unit", "percentunit")])
        .no_value("Nothing is open")
    )


def _dashboard(name: str, panels: list[Any], **variables: str) -> dashboard.Dashboard:
    others = (
        dashboard.DashboardLink("ratiowatch").type(models.DashboardLinkType.DASHBOARDS).tags(["ratiowatch"])
    )
    board = (
        dashboard.Dashboard(f"ratiowatch: {name}")
        .uid(f"ratiowatch-{name}")
        .tags(["ratiowatch"])
        .refresh("30s")
        .time("now-1h", "now")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(others.keep_time(True).include_vars(True))
        .with_variable(dashboard.DatasourceVariable("datasource").type("prometheus"))
    )
    for label, series in ({"job": "ratiowatch_caught_up"} | variables).items():
        variable = (
            dashboard.QueryVariable(label).datasource(_SOURCE).query(f"label_values({series}, {label})")
        )
        board.with_variable(
            variable.refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED).sort(
                models.VariableSort.NATURAL_ASC
            )
        )
    for number, panel in enumerate(panels, 1):
        board.with_panel(panel.id(number))
    return board


def _rate(metric: str, by: str, labels: str = _JOB) -> str:
    return f"sum by ({by}) (rate(ratiowatch_{metric}_total{{{labels}}}[$__rate_interval]))"


def _fleet() -> dashboard.Dashboard:
    def opened(severity: str) -> str:
        return f'sum(ratiowatch_open_alerts{{{_JOB}, severity="{severity}"}})'

    def highest(shown: str, count: int, ranking: str, ranked: str) -> str:
        """The same keys all along the range, where a bare topk would choose anew at each step."""
        ranks = f"max by (key) ({ranking}(ratiowatch_key_{ranked}{{{_JOB}}}[$__range] @ end()))"
        return f"max by (key) (ratiowatch_key_{shown}{{{_JOB}}}) and on (key) topk({count}, {ranks})"

    scores = highest("change_score_ratio", 5, "max_over_time", "change_score_ratio")
    panels = [
        _number("Critical incidents", opened("critical"), "red"),
        _number("Warnings", opened("warning"), "orange"),
        _number("Notices", opened("info"), "blue"),
        _number("Machines", f"sum(ratiowatch_keys{{{_JOB}}})"),
        _number("Learning", f'sum(ratiowatch_keys{{{_JOB}, state="learning"}})'),
        _number("Muted", f"sum(ratiowatch_muted_keys{{{_JOB}}})"),
        _table("Open now", f"max by (key, kind, severity) (ratiowatch_key_alert_open{{{_JOB}}})", "Value"),
        _table(
            "Responsible channels", f"max by (key, channel) (ratiowatch_key_channel_share_ratio{{{_JOB}}})"
        ),
        _states("The most troubled machines", highest("state", 25, "count_over_time", "alert_open"), 9),
        _scores("The highest change scores", _query(scores, "{{key}}"), span=12),
        _lines(
            "Open alerts",
            "short",
            _query(f"sum by (severity) (ratiowatch_open_alerts{{{_JOB}}})", "{{severity}}"),
        ),
    ]
    return _dashboard("fleet", panels)


def _machine() -> dashboard.Dashboard:
    def own(metric: str) -> str:
        return f"max(ratiowatch_key_{metric}{{{_KEY}}})"

    shares = f"max by (channel) (ratiowatch_key_channel_share_ratio{{{_KEY}}})"
    panels = [
        _states("State", f"max by (key) (ratiowatch_key_state{{{_KEY}}})", 4),
        _scores(
            "Scores",
            _query(own("change_score_ratio"), "change"),
            _query(own("novelty_score_ratio"), "novelty"),
            span=24,
        ),
        _table("Open now", f"max by (kind, severity) (ratiowatch_key_alert_open{{{_KEY}}})", "Value"),
        _lines("Responsible channels", "percentunit", _query(shares, "{{channel}}")).max(1),
        _lines(
            "Events a second",
            "short",
            _query(_rate("key_events", "key", _KEY), "all"),
            _query(_rate("key_out_of_order_events", "key", _KEY), "out of order"),
            span=8,
        ),
        _lines("Events still to learn", "short", _query(own("events_to_learn"), "events"), span=8),
        _lines(
            "Tuning", "none", _query(own("bandwidth"), "bandwidth"), _query(own("ridge"), "ridge"), span=8
        ),
    ]
    return _dashboard("machine", panels, key=f"ratiowatch_key_state{{{_JOB}}}")


def _daemon() -> dashboard.Dashboard:
    def by_worker(title: str, unit: str, expression: str) -> Any:
        return _lines(title, unit, _query(expression, "{{instance}}"), span=8)

    caught_up = f"ratiowatch_caught_up{{{_JOB}}}"
    # A source that is not Kafka reports no lag, and has none while it is caught up.
    lag = (
        f"sum by (instance) (ratiowatch_kafka_lag_records{{{_JOB}}}) or on (instance) 0 * ({caught_up} == 1)"
    )
    saved = f"ratiowatch_last_checkpoint_timestamp_seconds{{{_JOB}}} or process_start_time_seconds{{{_JOB}}}"
    unsaved = f"time() - ({saved})"
    none = "or on () vector(0)"
    panels = [
        _number("Workers up", f"sum(up{{{_JOB}}})"),
        _number("Workers down", f"sum(1 - up{{{_JOB}}})", "red"),
        _number("Workers behind", f"sum(1 - {caught_up})", "orange"),
        _number("Alerts waiting", f"sum(ratiowatch_sink_waiting_alerts{{{_JOB}}})", "orange"),
        _number("Machines without series", f"sum(ratiowatch_keys_without_series{{{_JOB}}})"),
        _number("Time since state was saved", f"max({unsaved})", unit="s"),
        by_worker("Events a second", "short", _rate("events", "instance")),
        by_worker("Lag in records", "short", lag),
        by_worker("Machines", "short", f"sum by (instance) (ratiowatch_keys{{{_JOB}}})"),
        _lines(
            "Rejections a second",
            "short",
            _query(f"{_rate('rejected', 'reason')} {none}", "{{reason}}"),
            span=8,
        ),
        _lines(
            "Kafka errors a second",
            "short",
            _query(f"{_rate('kafka_errors', 'stage')} {none}", "{{stage}}"),
            span=8,
        ),
        _lines(
            "Delivery trouble a second",
            "short",
            _query(_rate("sink_failures", "sink"), "{{sink}} failed"),
            _query(_rate("sink_dropped_alerts", "sink"), "{{sink}} gave up"),
            span=8,
        ),
        by_worker("CPU cores", "none", f"rate(process_cpu_seconds_total{{{_JOB}}}[$__rate_interval])"),
        by_worker("Memory", "bytes", f"process_resident_memory_bytes{{{_JOB}}}"),
        by_worker("Time since state was saved", "s", unsaved),
    ]
    return _dashboard("daemon", panels)


def dashboards() -> dict[str, str]:
    """The text of each file, by its name."""
    encoder = JSONEncoder(sort_keys=True, indent=1)
    boards = {"fleet": _fleet(), "machine": _machine(), "daemon": _daemon()}
    return {f"{name}.json": encoder.encode(board.build()) + "\n" for name, board in boards.items()}


if __name__ == "__main__":
    for file_name, text in dashboards().items():
        (FOLDER / file_name).write_text(text, "utf-8")
