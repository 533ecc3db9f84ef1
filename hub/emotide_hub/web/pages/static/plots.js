// What the participant's charts share: Plotly's settings, the time axis, and rows stacked over it.
"use strict";

const DAY = 86400;
const SOFT = "#566473";
const FLAGGED = "#d55e00";

const element = (id) => document.getElementById(id);
const stamp = (seconds) => new Date(seconds * 1000).toISOString().slice(0, -1);
// On a phone, a row's title goes above it.
const narrow = () => (element("trend").clientWidth || element("series")?.clientWidth) < 520;
const left = () => (narrow() ? 62 : 132);
// Plotly reads tags and templates in text.
const plain = (text) => text.replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const titled = (name) => plain(name[0].toUpperCase() + (name.length > 12 ? `${name.slice(1, 11)}…` : name.slice(1)));
const percent = (share) => `${Math.round(100 * share)}%`;

function draw(id, traces, layout) {
  const common = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: SOFT },
    margin: { l: left(), r: 12, t: narrow() || id === "series" ? 18 : 8, b: 28 },
    showlegend: false,
    dragmode: false,
    hoverlabel: { bgcolor: "#fff", font: { color: "#1c2733" } },
  };
  element(id).style.height = `${layout.height}px`;
  return Plotly.react(id, traces, { ...common, width: element(id).clientWidth, ...layout }, { displayModeBar: false, responsive: false });
}

// A day is drawn around its date's tick, and an hour between its two.
const lead = (data) => (data.days > 1 ? -DAY / 2 : 0);

function timeAxis(data) {
  const range = [data.first, data.first + data.days * DAY].map((time) => stamp(time + lead(data)));
  const tickformat = data.days === 1 ? "%H:%M" : data.days <= 7 ? "%a %-d %b" : data.days < 200 ? "%-d %b" : "%b %Y";
  const hoverformat = data.days === 1 ? "%H:00" : "%a %-d %b %Y";
  return { type: "date", range, tickformat, hoverformat, showgrid: false, fixedrange: true, tickangle: 0, nticks: narrow() ? 4 : 0, ticks: "outside", tickcolor: "#b9c3cd" };
}

function shade(data, layout, from, to, [y0, y1], fillcolor, line = { width: 0 }) {
  layout.shapes.push({ type: "rect", layer: "below", yref: "paper", x0: stamp(from + lead(data)), x1: stamp(to + lead(data)), y0, y1, fillcolor, line });
}

// Gives each panel its `domain`, and shades the days of its flags.
function stacked(data, panels, titlesAbove) {
  const space = titlesAbove ? 0.42 : 0.2;
  const whole = panels.reduce((sum, panel) => sum + panel.weight + space, -space);
  const layout = { height: Math.round(74 * whole + 50), barmode: "stack", annotations: [], shapes: [], xaxis: { ...timeAxis(data), anchor: `y${panels.length > 1 ? panels.length : ""}` } };
  let used = 0;
  const traces = panels.flatMap((panel, index) => {
    const suffix = index ? index + 1 : "";
    panel.domain = [Math.max(0, 1 - (used + panel.weight) / whole), 1 - used / whole];
    used += panel.weight + space;
    layout[`yaxis${suffix}`] = { domain: panel.domain, fixedrange: true, gridcolor: "#edf0f3", zerolinecolor: "#b9c3cd", tickfont: { size: 10 }, ...panel.axis };
    const title = titlesAbove
      ? { text: `<b>${panel.title.replace("-<br>", "-").replace("<br>", " ")}</b>`, y: panel.domain[1], yanchor: "bottom", yshift: 2 }
      : { text: `<b>${panel.title}</b>`, y: (panel.domain[0] + panel.domain[1]) / 2, yanchor: "middle" };
    layout.annotations.push({ ...title, xref: "paper", yref: "paper", x: 0, xshift: -left(), xanchor: "left", align: "left", showarrow: false, font: { color: "#1c2733" } });
    for (const [measure, label, from, to] of data.flags) {
      if ([measure, `${measure} ${label}`].includes(panel.flag)) shade(data, layout, from, to, panel.domain, "#fdeee2", { width: 1, dash: "dash", color: FLAGGED });
    }
    return panel.traces.map((trace) => ({ ...trace, yaxis: `y${suffix}` }));
  });
  return { layout, traces };
}

function fillTable(id, headings, rows) {
  const table = document.createElement("table");
  const add = (section, tag, cells) => section.insertRow().append(...cells.map((text) => Object.assign(document.createElement(tag), { textContent: text })));
  add(table.createTHead(), "th", headings);
  const body = table.createTBody();
  for (const row of rows) add(body, "td", row);
  element(id).querySelector("div").replaceChildren(table);
}
