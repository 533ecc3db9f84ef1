// Draws any numbers by day, one row each: questionnaires' scores, outside outcomes and voice measures.
"use strict";

const INK = "#3b4754";

function seriesPanel(data, { name, title, unit, days, values, range, high }) {
  const at = (day) => stamp(day * DAY + DAY / 2 + lead(data));
  // A line joins neighbours at the series' own pace, and breaks where several are missing.
  const steps = days.slice(1).map((day, index) => day - days[index]);
  const pace = steps.toSorted((a, b) => a - b)[Math.floor((steps.length - 1) / 2)] ?? 1;
  const points = days.flatMap((day, index) => [...(steps[index - 1] > 3 * Math.max(pace, 1) ? [[null, null]] : []), [at(day), values[index]]]);
  const isHigh = ([, value]) => high !== null && value !== null && value >= high;
  const small = days.length > 70 ? 3 : 6;
  const traces = [{
    x: points.map(([time]) => time), y: points.map(([, value]) => value), mode: "lines+markers", cliponaxis: false,
    line: { color: INK, width: days.length > 70 ? 1 : 1.5 },
    marker: { color: points.map((point) => (isHigh(point) ? FLAGGED : INK)), symbol: points.map((point) => (isHigh(point) ? "triangle-up" : "circle")), size: points.map((point) => small + 3 * isHigh(point)), opacity: 1, line: { width: 0 } },
    hovertemplate: `%{x}<br>${plain(title)}: %{y} ${plain(unit)}<extra></extra>`,
  }];
  if (high !== null) traces.unshift({ x: timeAxis(data).range, y: [high, high], mode: "lines", line: { color: FLAGGED, width: 1, dash: "dot" }, hoverinfo: "skip" });
  const margin = range && 0.08 * (range[1] - range[0]);
  const axis = { zeroline: false, ...(range ? { range: [range[0] - margin, range[1] + margin], tickvals: [range[0], high, range[1]].filter((tick) => tick !== null) } : { nticks: 4 }) };
  const short = title.length > 38 ? `${title.slice(0, 37)}…` : title;
  return { title: `${plain(short)}${unit && `, ${plain(unit)}`}`, weight: 0.8, flag: `voice ${name}`, traces, axis };
}

function tabulateSeries({ series }) {
  const days = [...new Set(series.flatMap((one) => one.days))].sort((a, b) => a - b);
  const cell = (one, day) => one.values.filter((_, index) => one.days[index] === day).join(", ");
  const rows = days.map((day) => [stamp(day * DAY).slice(0, 10), ...series.map((one) => cell(one, day))]);
  fillTable("series-numbers", ["When", ...series.map(({ title, unit }) => (unit ? `${title}, ${unit}` : title))], rows);
}

function drawSeries(data) {
  const panels = data.series.map((one) => seriesPanel(data, one));
  const { layout, traces } = stacked(data, panels, true);
  tabulateSeries(data);
  return draw("series", traces, layout);
}
