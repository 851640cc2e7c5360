// The parts of the page that are text and tables.
"use strict";

const swatch = (tone, text) => h("span", { className: "swatch", style: `--tone: var(--${tone})` }, text);

function showTotals({ totals, timed, end }, start) {
  const trouble = totals.open ? "critical" : "normal";
  fill($("totals"),
    fact("Machines", grouped(totals.keys)),
    fact("Events", grouped(totals.events)),
    totals.learning && fact("Learning", grouped(totals.learning), "learning"),
    fact(source.live ? "Recent incidents" : "Incidents", grouped(totals.incidents)),
    fact(source.live ? "Open now" : "Still open", grouped(totals.open), trouble));
  const range = source.live ? `Latest event ${moment(end, timed)}` : `${moment(start, timed)} to ${moment(end, timed)}`;
  fill($("subtitle"), timed ? `${range} UTC` : "Events are counted, since they have no times");
}

function standing(row) {
  if (row.open) return badge(row.severity, source.live ? row.severity : counted(row.incidents, "incident"));
  if (row.incidents && !source.live) return badge(row.severity, counted(row.incidents, "incident"));
  return badge(row.state === "incident" ? "warning" : row.state);
}

function showFleet(rows, { end }, start, chosen, misses) {
  const percent = (span) => `${(100 * span) / Math.max(1, end - start)}%`;
  const mark = ([onset, until, severity]) =>
    h("i", { className: severity, style: `left: min(${percent(onset - start)}, 100% - 3px); width: ${percent((until ?? end) - onset)}` });
  fill($("keys"), rows.map((row) => h("li", {},
    h("a", { href: `#${new URLSearchParams({ key: row.key })}`, ariaCurrent: row.key === chosen ? "true" : null },
      h("span", { className: "line" },
        h("b", { title: row.key }, row.key),
        misses.get(row.key) && badge("info", `${misses.get(row.key)} missed`),
        row.muted && badge("muted"),
        standing(row)),
      row.events_to_learn ? note(`Needs ${counted(row.events_to_learn, "more event")}`) : row.summary && note(row.summary),
      row.spans.length && h("span", { className: "strip" }, row.spans.map(mark))))));
}

function ending({ alert, onset, end }, timed) {
  if (end === null) return "still open";
  return `${alert.status} after ${length(end - onset, timed)}`;
}

function showIncident(incident, timed) {
  $("incident").hidden = !incident;
  $("comparisons").querySelectorAll("figure > div").forEach((plot) => Plotly.purge(plot));
  fill($("comparisons"));
  if (!incident) return;
  const { alert, onset, detected, comparisons } = incident;
  $("incident").className = `card ${alert.severity}`;
  const swatches = comparisons.length && h("span", {}, swatch("trace", "before"), swatch(alert.severity, "during"));
  fill($("story"),
    h("h3", {}, badge(alert.severity, `${alert.severity} ${alert.kind.replace("_", " ")}`), alert.summary),
    h("div", { className: "toolbar" },
      h("dl", {},
        fact("Began", moment(onset, timed)),
        fact("Detected", detected > onset ? `${length(detected - onset, timed)} later` : "at once"),
        fact("Outcome", ending(incident, timed))),
      swatches));
  const plots = comparisons.map(({ channel: name }) => {
    const channel = alert.channels.find((each) => each.name === name);
    const share = h("small", {}, `${Math.round(100 * channel.share)}% of the change`);
    const plot = h("div", { style: "height: 104px" });
    $("comparisons").append(h("figure", {}, h("figcaption", {}, share, h("b", {}, name), levels(channel)), plot));
    return plot;
  });
  plots.forEach((plot, i) => drawComparison(plot, comparisons[i], alert.severity));
}

function showIncidents(view, chosen, falseAlarms, onChoose) {
  const rows = view.incidents.map((incident) => {
    const { id, severity, summary } = incident.alert;
    const choose = { onclick: () => onChoose(id), onkeydown: (event) => event.key === "Enter" && onChoose(id) };
    return h("tr", { tabIndex: 0, ariaCurrent: incident === chosen ? "true" : null, ...choose },
      cells(moment(incident.onset, view.timed), [badge(severity), " ", falseAlarms.has(id) && badge("muted", "false alarm")], ending(incident, view.timed), summary));
  });
  fill($("incidents"), rows.length && [
    h("h3", {}, "Incidents and notices"),
    table(["Began", "Severity", "Outcome", "What changed"], rows),
    view.incidents_left_out && note(`${grouped(view.incidents_left_out)} lesser or earlier ones are left out.`),
  ]);
}

function showFaults(view, faults) {
  const tones = { hit: "normal", miss: "critical" };
  const delay = ({ delay_events: events, delay_s: seconds }) =>
    events !== null && counted(events, "event") + (seconds === null ? "" : ` (${length(1000 * seconds, true)})`);
  const rows = faults.map((fault, i) => h("tr", {},
    cells(...view.labelled[i].map((place) => moment(place, view.timed)), badge(tones[fault.outcome] ?? "muted", fault.outcome), delay(fault))));
  fill($("faults"), rows.length && [h("h3", {}, "Labelled faults"), table(["From", "To", "Result", "Delay"], rows)]);
}

function showLegend(view) {
  const shaded = ["critical", "warning"].filter((severity) => view.incidents.some(({ alert }) => alert.severity === severity));
  fill($("legend"),
    shaded.map((severity) => swatch(severity, `${severity} incident`)),
    view.labelled.length && swatch("normal", "labelled fault"),
    swatch("text", "change score"),
    swatch("novelty", "novelty score"),
    note("The threshold is 1."));
  fill($("chart-note"),
    "Drag to zoom. ",
    !view.timed && "The axis counts events. ",
    view.thinned && "Each short stretch is drawn by its lowest and highest value. ",
    view.channels_left_out && `${counted(view.channels_left_out, "further channel")} left out.`);
}
