// What the reader has chosen, and when to draw. `source` comes from report.js or live.js.
"use strict";

const FIRST_LANES = 10;
const REFRESH_MS = 2000;
const chosen = { key: null, incident: null, zoom: null, allLanes: false };
let overview, detail, latestLoad = 0, pressed = false;

// What is open comes first on a live page, then the gravest, then the latest.
function gravest(incidents) {
  const weight = ({ alert, end }) => ["info", "warning", "critical"].indexOf(alert.severity) * (source.live && end === null ? 10 : 1);
  return incidents.reduce((best, each) => (weight(each) >= weight(best) ? each : best), incidents[0]);
}

// A live chart holds only the latest events. For an older onset, it reaches back to the clip that was kept.
function withClip(view, incident) {
  return view.channels.map(({ name, x, y }) => {
    const clip = incident?.clip.find((trace) => trace.name === name);
    // One from long ago would squeeze the present to a sliver, so it is shown only when asked for.
    const longAgo = x[0] - incident?.onset > 8 * (x.at(-1) - x[0]);
    if (!clip?.x.length || (longAgo && !chosen.incident)) return { name, x, y };
    const gap = x[0] - clip.x.at(-1) > 3 * view.step ? [null] : [];
    return { name, x: [...clip.x, ...gap.map(() => clip.x.at(-1)), ...x], y: [...clip.y, ...gap, ...y] };
  });
}

function choose(changes) {
  Object.assign(chosen, changes);
  drawKey();
}

function drawFleet() {
  const { fleet, labels } = overview;
  const start = overview.start ?? fleet.keys.flatMap((row) => row.spans).reduce((first, [onset]) => Math.min(first, onset), fleet.end);
  showTotals(fleet, start);
  showFleet(fleet.keys, fleet, start, chosen.key, new Map(overview.misses));
  const unlisted = fleet.matching - fleet.keys.length;
  fill($("unlisted"), unlisted ? `${grouped(unlisted)} more. Search to find them.` : !fleet.matching && "No machines.");
  $("labels").hidden = !labels;
  fill($("labels"), Object.entries(labels?.lines ?? {}).flatMap(([name, text]) => [h("dt", {}, name), h("dd", {}, text)]));
}

function drawKey() {
  const { view } = detail;
  fill($("key"), chosen.key);
  fill($("absent"), detail.error);
  [$("absent").hidden, $("detail").hidden] = [Boolean(view), !view];
  source.decorate(chosen.key, detail, overview);
  if (!view) return;
  const incident = view.incidents.find(({ alert }) => alert.id === chosen.incident) ?? gravest(view.incidents);
  const blamed = incident?.alert.channels.slice(0, 3).map(({ name }) => name) ?? [];
  const rank = ({ name }) => [...blamed, name].indexOf(name);
  const channels = withClip(view, incident).toSorted((a, b) => rank(a) - rank(b)).slice(0, chosen.allLanes ? Infinity : FIRST_LANES);
  showIncident(incident, view.timed);
  showLegend(view);
  drawLanes(view, channels, blamed, chosen.zoom, (zoom) => choose({ zoom }));
  showIncidents(view, incident, new Set(overview.labels?.false_alarms), (id) => {
    choose({ incident: id });
    $("incident").scrollIntoView({ block: "nearest" });
  });
  showFaults(view, detail.faults ?? []);
  $("more").hidden = channels.length === view.channels.length;
  fill($("more"), `Show ${counted(view.channels.length, "channel")}`);
  $("zoom-out").disabled = !chosen.zoom;
  $("zoom-onset").hidden = !incident;
  $("zoom-onset").onclick = () => {
    const reach = Math.max(60 * view.step, 1.5 * (incident.detected - incident.onset));
    choose({ incident: incident.alert.id, zoom: [incident.onset - reach, incident.onset + reach] });
  };
}

async function load() {
  const turn = ++latestLoad;
  try {
    const fleet = await source.fleet($("search").value);
    const key = new URLSearchParams(location.hash.slice(1)).get("key") ?? chosen.key ?? fleet.fleet.keys[0]?.key ?? null;
    const found = key === null ? { error: "No events have arrived yet." } : await source.key(key);
    if (turn !== latestLoad || (pressed && key === chosen.key)) return;
    if (key !== chosen.key) Object.assign(chosen, { key, incident: null, zoom: null, allLanes: false });
    const changed = JSON.stringify(found) !== JSON.stringify(detail);
    [overview, detail] = [fleet, found];
    drawFleet();
    if (changed) drawKey();
    showBanner(source.caveat(overview));
  } catch (error) {
    showBanner(source.live ? `Cannot reach the monitor, so this page is out of date. (${error.message})` : error.message);
  }
}

function showBanner(text) {
  fill($("banner"), text).hidden = !text;
}

async function refresh() {
  // Redrawing would take away a selection, or the link that the keyboard is on.
  const inUse = String(getSelection()) || document.querySelector("#keys :focus-visible, #incidents :focus-visible");
  if (!document.hidden && !inUse) await load();
  setTimeout(refresh, REFRESH_MS);
}

$("search").oninput = window.onhashchange = load;
$("zoom-out").onclick = () => choose({ zoom: null });
$("more").onclick = () => choose({ allLanes: true });
for (const name of ["pointerdown", "pointerup", "pointercancel"]) {
  addEventListener(name, (event) => (pressed = name === "pointerdown" && event.button === 0), true);
}
matchMedia("(prefers-color-scheme: dark)").onchange = drawKey;
source.start();
load().then(() => source.live && setTimeout(refresh, REFRESH_MS));
