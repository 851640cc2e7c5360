// Elements and wording. Users' text reaches the page only as text nodes, through h() and fill().
"use strict";

const $ = (id) => document.getElementById(id);

function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
  return element;
}

const h = (tag, properties, ...children) => fill(Object.assign(document.createElement(tag), properties), ...children);
const badge = (tone, text = tone) => h("span", { className: `badge ${tone}` }, text);
const note = (text) => h("span", { className: "note", title: text }, text);
const fact = (name, value, tone = "") => h("div", { className: tone }, h("dt", {}, name), h("dd", {}, value));
const grouped = (number) => number.toLocaleString("en-US");
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
const stamp = (ms) => new Date(ms).toISOString().slice(0, -1).replace("T", " ");
const moment = (place, timed) => (timed ? stamp(place).slice(0, -4) : `event ${grouped(place)}`);

function length(span, timed) {
  if (!timed) return counted(span, "event");
  const units = [["days", 864e5], ["h", 36e5], ["min", 6e4]];
  const [unit, size] = units.find(([, size]) => span >= 2 * size) ?? ["s", 1e3];
  return `${Number((span / size).toPrecision(3))} ${unit}`;
}

// Three digits, or as many as it takes to tell the two levels apart.
function levels({ before, after }) {
  const needed = before && after ? Math.ceil(Math.log10(Math.abs(before / (after - before)))) + 2 : 3;
  const digits = before === after ? 3 : Math.min(15, Math.max(3, needed));
  return [before, after].map((level) => (level === null ? "nothing" : Number(level.toPrecision(digits)))).join(" → ");
}

function table(headings, rows) {
  const head = h("tr", {}, headings.map((heading) => h("th", {}, heading)));
  return h("table", {}, h("thead", {}, head), h("tbody", {}, rows));
}

const cells = (...contents) => contents.map((content) => h("td", {}, content));
