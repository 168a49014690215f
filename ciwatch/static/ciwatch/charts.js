// Draws each .chart from its data-figure. Plotly is fetched only for a page that has one.
import { labelMoves } from "./labels.js";
import { carrying } from "./scope.js";

const COLOUR_KEYS = /color/;
let loading;

function plotly() {
  loading ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: document.body.dataset.plotly });
    script.onload = () => resolve(window.Plotly);
    script.onerror = reject;
    document.head.append(script);
  });
  return loading;
}

function colour(name) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const value = getComputedStyle(probe).color;
  probe.remove();
  return value;
}

// Only under a key that names a colour, since a label may also start with @.
function themed(value, colours, isColour = false) {
  if (typeof value === "string") return isColour && value[0] === "@" ? (colours[value] ??= colour(value.slice(1))) : value;
  if (Array.isArray(value)) return value.map((item) => themed(item, colours, isColour));
  if (!value || typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, themed(item, colours, COLOUR_KEYS.test(key))]));
}

function withDefaults({ data, layout }) {
  const axis = { gridcolor: "@wash", linecolor: "@line", zeroline: false, automargin: true };
  return {
    data,
    layout: {
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "@muted" },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      margin: { l: 8, r: 8, t: 24, b: 8 },
      legend: { orientation: "h", yref: "container", y: 0, yanchor: "bottom", x: 0, traceorder: "normal" },
      hoverlabel: { bgcolor: "@card", bordercolor: "@line", font: { color: "@text" }, namelength: -1 },
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      ...layout,
      xaxis: { ...axis, ...layout.xaxis },
      yaxis: { ...axis, ticklabelstandoff: 6, ...layout.yaxis },
    },
  };
}

async function draw(element) {
  const Plotly = await plotly().catch(() => element.classList.add("failed"));
  if (!Plotly || !element.isConnected) return;
  const { data, layout } = themed(withDefaults(JSON.parse(element.dataset.figure)), {});
  await Plotly.react(element, data, layout, { displayModeBar: false, responsive: true });
  for (const event of ["plotly_click", "plotly_clickannotation", "plotly_afterplot"]) element.removeAllListeners(event);
  element.on("plotly_click", ({ points }) => follow(points[0].customdata));
  element.on("plotly_clickannotation", ({ annotation }) => follow(annotation.name));

  const spreadLabels = () => {
    const moves = labelMoves(element);
    if (Object.keys(moves).length) Plotly.relayout(element, moves);
  };
  element.on("plotly_afterplot", () => requestAnimationFrame(spreadLabels)); // after a zoom or a resize
  spreadLabels();
}

function follow(path) {
  if (/^\/(?!\/)/.test(path ?? "")) location.assign(carrying(path));
}

export function drawCharts(selector = ".chart") {
  document.querySelectorAll(selector).forEach(draw);
}
