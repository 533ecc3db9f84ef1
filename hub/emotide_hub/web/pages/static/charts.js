// Draws a participant's charts with Plotly from the numbers in #drawn, and keeps them up to date.
"use strict";

const IDLE = "#e9edf1";
// Hue is kept for emotions, each in a row of its own, and for flags. The rest differs in darkness and pattern.
const SPEECH = {
  labelled: ["Labelled speech", "#3b4754", ""], unsure: ["Model unsure", "#97a1ac", ""],
  unverified: ["Unverified speaker", "#6f7a86", "x"], set_aside: ["Set aside", "#ccd2d9", "\\"],
};
const COVERAGE = { listening: ["#707b87", ""], paused: ["#b4bcc5", "/"], microphone: ["#000000", ""], waiting: ["#858f9a", "|"], off: ["#dde1e6", ""] };
const STRIPES = { "": [], "/": [135], "\\": [45], x: [45, 135], "|": [90] };
const MARKS = { model: "triangle-up", device: "square", round: "line-ns" };

// The runs of neighbouring indices for which `test` holds.
function runs(values, test) {
  const found = [];
  values.forEach((value, index) => {
    if (!test(value)) return;
    if (found.at(-1)?.at(-1) === index - 1) found.at(-1).push(index);
    else found.push([index]);
  });
  return found;
}

function sharePanel(data, x, name, index, top) {
  const points = data.trend.shares[index];
  const color = data.colours[index];
  const outline = runs(points, Boolean).flatMap((run) => [
    ...run.map((at) => [x[at], points[at][2]]),
    ...run.toReversed().map((at) => [x[at], points[at][1]]),
    [null, null],
  ]);
  const alone = new Set(runs(points, Boolean).filter((run) => run.length === 1).flat());
  const whisker = (side) => points.map((point, at) => (alone.has(at) ? Math.abs(point[side] - point[0]) : null));
  const little = x.filter((_, at) => !points[at] && data.trend.heard[at]);
  const dense = x.length > 70;
  const traces = [
    { x: outline.map(([at]) => at), y: outline.map(([, y]) => y), mode: "lines", line: { width: 0 }, fill: "toself", fillcolor: `${color}3b`, hoverinfo: "skip" },
    {
      x, y: points.map((point) => point?.[0] ?? null), mode: "lines+markers",
      line: { color, width: dense ? 1 : 2 }, marker: { color, size: x.map((_, at) => (dense && !alone.has(at) ? 0 : 5)), opacity: 1, line: { width: 0 } },
      error_y: { array: whisker(2), arrayminus: whisker(1), color: `${color}66`, width: 0, thickness: 4, visible: alone.size > 0 },
      text: points.map((point) => point && `${percent(point[0])} (${percent(point[1])} to ${percent(point[2])})`),
      hovertemplate: `%{x}<br>${titled(name)}: %{text}<extra></extra>`,
    },
    { x: little, y: little.map(() => top * 0.09), mode: "markers", marker: { symbol: "x-thin", size: 6, line: { width: 1.2, color: SOFT } }, hovertemplate: "%{x}<br>Too little speech<extra></extra>" },
  ];
  const tickvals = top > 0.75 ? [0, 0.5, 1] : top > 0.3 ? [0, 0.25, 0.5, 0.75] : [0, 0.1, 0.2];
  return { title: titled(name), color, weight: 1, flag: `share ${name}`, traces, axis: { range: [0, top * 1.04], tickformat: ".0%", tickvals } };
}

function reportPanel(data, x) {
  const traces = data.classes.map((name, index) => {
    const given = data.trend.reports[index].flatMap((count, at) => (count ? [[x[at], count]] : []));
    const size = given.map(([, count]) => Math.min(13, (x.length > 70 ? 2.6 : 5.5) * Math.sqrt(count)));
    return {
      x: given.map(([at]) => at), y: given.map(() => index), text: given.map(([, count]) => count), mode: "markers",
      marker: { symbol: "diamond", size, color: data.colours[index], opacity: 1, line: { width: 0 } },
      hovertemplate: `%{x}<br>Reported ${titled(name)} %{text}×<extra></extra>`,
    };
  });
  const axis = { range: [data.classes.length - 0.4, -0.6], tickvals: data.classes.map((_, index) => index), ticktext: data.classes.map(titled), tickfont: { size: 10 }, zeroline: false };
  return { title: "Self-<br>reports", weight: 0.22 * data.classes.length, flag: "reports", traces, axis };
}

function bars(data, x, y, [name, color, shape], unit) {
  const width = data.trend.step * (x.length > 70 ? 1000 : 800);
  return { type: "bar", x, y, width, name, marker: { color, pattern: { shape, bgcolor: color, fgcolor: "#1c2733", size: 5, solidity: 0.2 }, line: { width: 0 } }, hovertemplate: `%{x}<br>${name}: %{y:.1f} ${unit}<extra></extra>` };
}

function explain(traces) {
  const entries = traces.map(({ name, marker }) => {
    const [entry, swatch] = [document.createElement("li"), document.createElement("i")];
    const stripes = STRIPES[marker.pattern.shape].map((angle) => `repeating-linear-gradient(${angle}deg, #1c2733 0 1px, transparent 1px 4px)`);
    swatch.style.background = [...stripes, marker.color].join();
    entry.append(swatch, name);
    return entry;
  });
  element("bars").replaceChildren(...entries);
}

function changePanel(data) {
  const middle = data.trend.step / 2 + lead(data);
  const traces = Object.entries(MARKS).map(([kind, symbol]) => {
    const own = data.marks.filter((mark) => mark[1] === kind);
    const marker = { symbol, size: kind === "round" ? 6 : 11, color: "#1c2733", line: { width: 1, color: kind === "round" ? "#8795a3" : "#fff" } };
    return { x: own.map(([at]) => stamp(at + middle)), y: own.map(() => (kind === "round" ? 0.15 : 0.6)), text: own.map((mark) => plain(mark[2])), mode: "markers", marker, hovertemplate: "%{x}<br>%{text}<extra></extra>" };
  });
  traces.push({
    x: data.notes.map(([at]) => stamp(at + DAY / 2 + lead(data))), y: data.notes.map(() => 0.62), text: data.notes.map(([, number]) => number),
    mode: "markers+text", textfont: { size: 10, color: "#1c2733" }, marker: { size: 16, color: "#fff", line: { width: 1, color: "#1c2733" } }, hovertemplate: "%{x}<br>Note %{text}<extra></extra>",
  });
  return { title: "Changes", weight: 0.38, traces, axis: { range: [0, 1], visible: false } };
}

function heightLeft() {
  Plotly.purge("trend");
  element("trend").style.height = "";
  return element("trend").clientHeight;
}

function drawTrend(data) {
  const { trend } = data;
  const x = trend.times.map((time) => stamp(time + trend.step / 2 + lead(data)));
  const top = (index) => Math.max(0.5, ...trend.shares[index].map((point) => point?.[2] ?? 0));
  const hourly = data.days === 1;
  const panels = [
    changePanel(data),
    ...data.classes.map((name, index) => sharePanel(data, x, name, index, top(index))),
    reportPanel(data, x),
    { title: "Speech,<br>minutes", weight: 0.8, flag: "minutes", axis: { nticks: 3, rangemode: "nonnegative" }, traces: Object.entries(SPEECH).map(([key, look]) => bars(data, x, trend.minutes[key], look, "min")) },
    {
      title: `Listening,<br>${hourly ? "minutes" : "hours"}`, weight: 0.55, axis: { range: [0, hourly ? 60 : 24], tickvals: hourly ? [0, 60] : [0, 12, 24] },
      traces: Object.entries(COVERAGE).map(([state, look]) =>
        bars(data, x, trend.coverage[state].map((hours) => hours * (hourly ? 60 : 1)), [data.reasons[state], ...look], hourly ? "min" : "h")),
    },
  ];

  explain(panels.flatMap((panel) => panel.traces).filter((trace) => trace.type === "bar" && trace.y.some(Boolean)));

  const { layout, traces } = stacked(data, panels, narrow());
  if (getComputedStyle(element("trend").parentNode).display === "flex") layout.height = heightLeft(); // on paper
  const body = [panels.at(-2).domain[0], panels[1].domain[1]];
  for (const run of runs(trend.heard, (heard) => !heard)) shade(data, layout, trend.times[run[0]], trend.times[run.at(-1)] + trend.step, body, IDLE);
  for (const [time, kind] of data.marks) {
    const at = stamp(time + trend.step / 2 + lead(data));
    if (kind !== "round") layout.shapes.push({ type: "line", yref: "paper", x0: at, x1: at, y0: body[0], y1: body[1], line: { width: 1, dash: "dot", color: "#1c2733" } });
  }
  return draw("trend", traces, layout);
}

function mixed(colour, grey, part) {
  const channels = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return `rgb(${channels.map((value) => Math.round(value + part * (grey - value)))})`;
}

function drawMap(data) {
  const measure = element("measure").value;
  const grid = (value) => Array.from({ length: 24 }, (_, hour) => data.map.listened.map((bits) => value((bits >> hour) & 1)));
  const z = grid((listened) => (listened && measure === "minutes" ? 0 : null));
  const little = grid((listened) => (listened ? 1 : null));
  for (const [day, hour, minutes, percents] of data.map.cells) {
    z[hour][day] = measure === "minutes" ? minutes : (percents?.[measure] ?? null);
    little[hour][day] = z[hour][day] === null ? 1 : null;
  }
  const unit = measure === "minutes" ? " min" : "%";
  const gap = data.days > 70 ? 0 : 1;
  const cells = { type: "heatmap", x: data.map.listened.map((_, day) => stamp(data.first + day * DAY)), xgap: gap, ygap: gap, hoverongaps: false };
  const colorbar = { orientation: "h", y: 1, yanchor: "bottom", x: 1, xanchor: "right", len: 220, lenmode: "pixels", thickness: 8, outlinewidth: 0, ticksuffix: unit, nticks: 4, tickfont: { size: 10 } };
  // From darker than the grey of no listening, so that the two differ in grey print too.
  const hue = data.colours[measure] ?? SPEECH.labelled[1];
  const colorscale = [[0, mixed(hue, 255, 0.62)], [0.55, hue], [1, mixed(hue, 0, 0.7)]];
  const traces = [
    { ...cells, z: little, showscale: false, colorscale: [[0, "#fff"], [1, "#fff"]], hovertemplate: "%{x}, %{y}:00<br>Too little speech<extra></extra>" },
    { ...cells, z, zmin: 0, zmax: Math.max(unit === "%" ? 50 : 5, ...z.flat()), colorbar, colorscale, hovertemplate: `%{x}, %{y}:00<br>%{z}${unit}<extra></extra>` },
  ];
  const hours = [0, 6, 12, 18, 24];
  const yaxis = { range: [23.5, -0.5], tickvals: hours.map((hour) => hour - 0.5), ticktext: hours.map((hour) => `${hour}:00`), hoverformat: "d", fixedrange: true, showgrid: false, zeroline: false };
  return draw("map", traces, { height: 290, plot_bgcolor: IDLE, xaxis: timeAxis(data), yaxis });
}

function drawUtterances(data) {
  const lanes = [...data.classes, null];
  const traces = lanes.map((name, index) => {
    const own = data.utterances.filter((utterance) => utterance[1] === name);
    const marker = { color: name === null ? SPEECH.unsure[1] : data.colours[index], size: 10, opacity: 0.75, symbol: own.map((utterance) => (utterance[3] ? "circle" : "circle-open")) };
    const text = own.map(([, , seconds, verified]) => `${seconds.toFixed(1)} s${verified ? "" : ", speaker not verified"}`);
    return { x: own.map(([time]) => stamp(time)), y: own.map(() => index), mode: "markers", marker, text, hovertemplate: "%{x|%H:%M:%S}<br>%{text}<extra></extra>" };
  });
  const times = data.utterances.map(([time]) => time);
  const [from, to] = times.length ? [times.at(-1), times[0]] : [data.first, data.first + DAY];
  const margin = Math.max(5, (to - from) / 40);
  const xaxis = { ...timeAxis(data), range: [stamp(from - margin), stamp(to + margin)], tickformat: to - from < 900 ? "%H:%M:%S" : "%H:%M" };
  const yaxis = { range: [lanes.length - 0.5, -0.5], tickvals: lanes.map((_, index) => index), ticktext: lanes.map((name) => `${titled(name ?? "unsure")} `), fixedrange: true, zeroline: false, automargin: true, gridcolor: "#edf0f3" };
  return draw("utterances", traces, { height: 40 + 26 * lanes.length, xaxis, yaxis });
}

function tabulate({ trend, classes, days }) {
  const rows = trend.times.map((time, at) => {
    const missing = trend.heard[at] ? "too little speech" : "not listening";
    const shares = trend.shares.map((points) => (points[at] ? `${percent(points[at][0])} (${percent(points[at][1])} to ${percent(points[at][2])})` : missing));
    const reports = classes.flatMap((name, index) => (trend.reports[index][at] ? [`${name} ${trend.reports[index][at]}`] : []));
    const minutes = trend.heard[at] ? (trend.minutes.labelled[at] + trend.minutes.unsure[at]).toFixed(1) : missing;
    return [days > 1 ? stamp(time).slice(0, 10) : stamp(time).slice(11, 16), ...shares, minutes, trend.minutes.set_aside[at], trend.coverage.listening[at], reports.join(", ")];
  });
  fillTable("numbers", ["When", ...classes, "Speech, min", "Set aside, min", "Listening, h", "Self-reports"], rows);
}

async function show() {
  const data = JSON.parse(element("drawn").textContent);
  const empty = !data.trend.heard.length || document.querySelector(".empty");
  for (const part of [element("charts"), element("map")?.parentNode]) if (part) part.hidden = Boolean(empty);
  if (!empty) {
    if (element("utterances")) await drawUtterances(data);
    await drawTrend(data);
    if (element("numbers")) tabulate(data);
    if (element("map")) {
      element("measure").onchange = () => drawMap(data);
      await drawMap(data);
    }
  }
  if (element("series")) {
    element("series").parentNode.hidden = !data.series.length;
    if (data.series.length) await drawSeries(data);
  }
  document.body.dataset.drawn = element("drawn").dataset.revision ?? "";
}

async function catchUp() {
  const pulse = await fetch(element("drawn").dataset.pulse, { redirect: "error" });
  if (!pulse.ok) throw new Error(pulse.statusText);
  if ((await pulse.text()) === element("drawn").dataset.revision) return;
  const answer = await fetch(location, { redirect: "error" });
  if (!answer.ok) throw new Error(answer.statusText);
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
  if (!fresh.getElementById("drawn")) return location.reload(); // the participant has been erased
  for (const part of document.querySelectorAll("[data-live]")) part.replaceWith(fresh.getElementById(part.id));
  await show();
}

async function follow() {
  await show();
  while (element("drawn").dataset.pulse) {
    await new Promise((resolve) => setTimeout(resolve, element("utterances") ? 1000 : 30000));
    if (document.hidden) continue;
    document.dispatchEvent(new Event(await catchUp().then(() => "hub:updated", () => "hub:failed")));
  }
}

// The report is printed at the paper's width, whatever the screen's.
function printing(on) {
  document.querySelector(".sheet")?.classList.toggle("printing", on);
  show();
}

if (element("drawn")) {
  follow();
  let width = innerWidth;
  addEventListener("resize", () => width !== (width = innerWidth) && show());
  addEventListener("beforeprint", () => printing(true));
  addEventListener("afterprint", () => printing(false));
}
