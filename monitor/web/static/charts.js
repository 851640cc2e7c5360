// The charts. Plotly reads some tags in its labels, so it is never given a key's or a channel's name.
"use strict";

const LANE_PX = { blamed: 92, plain: 50, scores: 84, axis: 40, gap: 10 };
const SCORE_CAP = 3;
const PLOT_OPTIONS = { displayModeBar: false, responsive: true, doubleClick: false, showTips: false };

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

const baseLayout = () => ({
  font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: colour("dim") },
  paper_bgcolor: colour("card"),
  plot_bgcolor: colour("card"),
  hoverlabel: { bgcolor: colour("card"), bordercolor: colour("rule"), font: { color: colour("text") } },
  showlegend: false,
});

// The height of the points in view, so that zooming in on time also stretches each lane.
function visibleRange({ x, y }, [from, to]) {
  let [low, high] = [Infinity, -Infinity];
  for (let i = 0; i < x.length; i++) {
    if (y[i] === null || x[i + 1] < from || x[i - 1] > to) continue;
    [low, high] = [Math.min(low, y[i]), Math.max(high, y[i])];
  }
  if (low > high) return [0, 1];
  const margin = (high - low) * 0.08 || Math.abs(high) * 0.01 || 1;
  return [low - margin, high + margin];
}

function extent([{ x }]) {
  return x.length ? [x[0], Math.max(x.at(-1), x[0] + 1)] : [0, 1];
}

// One lane for each channel and one for the scores, over one axis of time.
function drawLanes(view, channels, blamed, zoom, onZoom) {
  const range = zoom ?? extent(channels);
  const at = view.timed ? stamp : (place) => place;
  const kinds = [...channels.map(({ name }) => (blamed.includes(name) ? "blamed" : "plain")), "scores"];
  const height = kinds.reduce((sum, kind) => sum + LANE_PX[kind], 0);
  const lastAxis = `y${kinds.length}`;
  const line = (trace, yaxis, tone, more) => ({
    x: trace.x.map(at), y: trace.y, yaxis, mode: "lines", line: { color: colour(tone), width: 1, simplify: false },
    hovertemplate: "%{y:.10~g}<extra></extra>", ...more,
  });
  const traces = [
    ...channels.map((trace, i) => line(trace, i ? `y${i + 1}` : "y", kinds[i] === "blamed" ? "accent" : "trace")),
    ...view.scores.toReversed().map((trace) => line(trace, lastAxis, trace.name === "change" ? "text" : "novelty", {
      y: trace.y.map((score) => Math.min(score, SCORE_CAP)),
      customdata: trace.y,
      hovertemplate: `${trace.name} %{customdata}<extra></extra>`,
    })),
  ];
  const band = (from, to, tone, more) => ({
    type: "rect", x0: at(from), x1: at(to), yref: "paper", y0: 0, y1: 1, layer: "below",
    fillcolor: colour(tone), opacity: 0.13, line: { color: colour(tone), width: 1 }, ...more,
  });
  const incidents = view.incidents.filter(({ alert }) => alert.severity !== "info");
  const layout = {
    ...baseLayout(),
    height: height + LANE_PX.axis,
    margin: { l: 52, r: 6, t: 0, b: LANE_PX.axis, pad: 4 },
    hovermode: "x",
    xaxis: {
      type: view.timed ? "date" : "linear", range: range.map(at), anchor: lastAxis, gridcolor: colour("rule"), zeroline: false,
      hoverformat: view.timed ? "%Y-%m-%d %H:%M:%S" : ",d", showspikes: true, spikemode: "across", spikethickness: -1, spikecolor: colour("dim"),
    },
    shapes: [
      ...incidents.map(({ onset, end, alert }) => band(onset, end ?? Math.max(onset, extent(channels)[1]), alert.severity)),
      ...view.labelled.map(([from, to]) => band(from, to, "normal", { y0: 1 - 4 / height, opacity: 1 })),
      { type: "line", xref: "paper", x0: 0, x1: 1, yref: lastAxis, y0: 1, y1: 1, line: { color: colour("critical"), width: 1, dash: "dash" } },
    ],
  };
  let top = height;
  kinds.forEach((kind, i) => {
    const scale = kind === "scores"
      ? { range: [0, SCORE_CAP * 1.03], tickvals: [0, 1, SCORE_CAP], ticktext: ["0", "1", `≥${SCORE_CAP}`] }
      : { range: visibleRange(channels[i], range), nticks: kind === "blamed" ? 5 : 3, exponentformat: "e" };
    const domain = [(top - LANE_PX[kind]) / height, (top - LANE_PX.gap) / height];
    layout[i ? `yaxis${i + 1}` : "yaxis"] = { ...scale, domain, anchor: "x", fixedrange: true, showgrid: false, zeroline: false, automargin: "left" };
    top -= LANE_PX[kind];
  });
  const names = [...channels.map(({ name }) => name), "scores"];
  fill($("names"), names.map((name, i) =>
    h("div", { className: kinds[i], title: name, style: `height: ${LANE_PX[kinds[i]]}px; padding-top: ${LANE_PX.gap}px` }, h("b", {}, name))));

  const chart = $("chart");
  chart.style.height = `${layout.height}px`;
  Plotly.react(chart, traces, layout, PLOT_OPTIONS);
  chart.removeAllListeners("plotly_relayout");
  chart.on("plotly_relayout", (change) => {
    const place = (end) => (view.timed ? Date.parse(`${end.replace(" ", "T")}Z`) : end);
    if (Object.keys(change).some((name) => name.startsWith("xaxis.range"))) onZoom(chart.layout.xaxis.range.map(place));
  });
}

function drawComparison(element, { edges, before, during }, severity) {
  const x = edges.slice(1).map((edge, i) => (edges[i] + edge) / 2);
  // Each is scaled to its own peak, or a stuck sensor's one bar would flatten the other.
  const bars = (shares, name, tone) => ({
    type: "bar", x, y: shares.map((share) => share / (Math.max(...shares) || 1)), customdata: shares,
    marker: { color: colour(tone), line: { width: 0 } }, opacity: 0.65, hovertemplate: `${name} %{customdata:.1%}<extra></extra>`,
  });
  const layout = {
    ...baseLayout(),
    height: 104,
    margin: { l: 2, r: 2, t: 6, b: 20 },
    barmode: "overlay",
    bargap: 0.1,
    hovermode: "x",
    xaxis: { fixedrange: true, linecolor: colour("rule"), nticks: 7, tickangle: 0, exponentformat: "e" },
    yaxis: { fixedrange: true, visible: false },
  };
  Plotly.react(element, [bars(before, "before", "trace"), bars(during, "during", severity)], layout, PLOT_OPTIONS);
}
