// Draws the charts that charts.py describes, in the colours of the style sheet.

const FEW_POINTS = 30;
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
// Plotly reads some tags, links among them, in any label.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

function traces(chart, series) {
  const color = colour(`series-${series.colour % 12}`);
  const shared = { name: plain(series.name), x: series.x, y: series.y, marker: { color, size: 5 }, cliponaxis: false };
  if (chart.kind === "bars") return [{ ...shared, type: "bar", opacity: 0.85 }];
  const line = { color, width: 2 };
  if (chart.kind === "levels") {
    // Levels often coincide, so a line is wider than those that are drawn over it.
    const above = chart.series.length - 1 - chart.series.indexOf(series);
    Object.assign(line, { shape: "hv", width: 2 + above * Math.min(3, 10 / chart.series.length) });
  }
  if (!series.trend) {
    return [{ ...shared, line, mode: series.x.length < FEW_POINTS ? "lines+markers" : "lines" }];
  }
  return [
    { ...shared, mode: "lines", line: { ...line, width: 1 }, opacity: 0.35 },
    { ...shared, mode: "lines", line: { ...line, width: 2.5 }, y: series.trend, hoverinfo: "skip" },
  ];
}

function layout(chart) {
  const xs = chart.series.flatMap((series) => series.x);
  const ys = chart.series.flatMap((series) => series.y);
  const highest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
  const axis = { gridcolor: colour("line"), zerolinecolor: colour("line") };
  const xaxis = { ...axis, showgrid: false, ticklabelstandoff: 4, zeroline: false, title: { text: chart.axis, standoff: 6, font: { size: 12 } } };
  if (typeof xs[0] === "string") Object.assign(xaxis, { type: "category", nticks: 6, tickangle: 0 });
  else if (highest(xs) < 8) xaxis.dtick = 1;
  const yaxis = { ...axis, fixedrange: true, hoverformat: ".3~f", ticklabelstandoff: 6, font: { size: 12 } };
  if (chart.percent) Object.assign(yaxis, { tickformat: ".1~%", hoverformat: ".1%", rangemode: "tozero" });
  if (chart.kind === "levels") {
    const top = Math.max(Math.ceil(highest(ys)), 2);
    Object.assign(yaxis, { range: [0.8, top + 0.2], tick0: 1, dtick: Math.ceil(top / 8) });
  }
  return {
    xaxis,
    yaxis,
    barmode: "relative",
    bargap: 0.15,
    showlegend: false,
    hovermode: "x unified",
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), font: { color: colour("text") }, namelength: -1 },
    margin: { l: 46, r: 14, t: 8, b: chart.axis ? 42 : 26 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("quiet") },
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    uirevision: chart.key,
  };
}

function draw(figure) {
  const chart = JSON.parse(figure.querySelector("script").textContent);
  const keys = figure.querySelectorAll(".legend button");
  const shown = chart.series.filter((_, index) => keys[index].ariaPressed === "true");
  const data = shown.flatMap((series) => traces(chart, series));
  Plotly.react(figure.querySelector(".plot"), data, layout(chart), { displayModeBar: false, responsive: true });
}

const drawAll = () => document.querySelectorAll(".chart").forEach(draw);
drawAll();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);

// A map that is too wide opens at its latest checkpoints.
for (const map of document.querySelectorAll("section:not(#transfer) .heat")) map.parentElement.scrollLeft = map.offsetWidth;

document.addEventListener("click", (event) => {
  const key = event.target.closest(".legend button");
  if (key) {
    key.ariaPressed = String(key.ariaPressed !== "true");
    draw(key.closest(".chart"));
  }
  // In a notebook's frame, a link to a fragment would load the notebook itself.
  const link = event.target.closest("a[href^='#']");
  if (link) {
    event.preventDefault();
    const target = document.getElementById(link.getAttribute("href").slice(1));
    if (target.matches("details")) target.open = true;
    target.scrollIntoView();
  }
});
