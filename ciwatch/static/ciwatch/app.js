import { drawCharts } from "./charts.js";
import { resetChoices } from "./scope.js";

const dark = matchMedia("(prefers-color-scheme: dark)");
const arrival = performance.getEntriesByType("navigation")[0]?.type;
let touched = false; // a fold was opened or a field typed in, which a refresh would undo
let lastReply = "";
let drawn = [];

document.addEventListener("click", ({ target }) => {
  touched ||= Boolean(target.closest("#live summary"));
  if (target.matches("[data-until]")) target.form.elements.until.value = target.dataset.until;
  if (target.closest("#theme")) {
    const now = document.documentElement.dataset.theme ?? (dark.matches ? "dark" : "light");
    localStorage.theme = document.documentElement.dataset.theme = now === "dark" ? "light" : "dark";
    drawCharts();
  }
});
document.addEventListener("input", ({ target }) => (touched ||= Boolean(target.closest("#live"))));
document.addEventListener("change", ({ target }) => target.matches("[data-submits]") && target.form.requestSubmit());
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, select, textarea")) {
    event.preventDefault();
    document.querySelector("#search")?.focus();
  }
});
dark.addEventListener("change", () => drawCharts());
addEventListener("pageshow", ({ persisted }) => {
  if (persisted || arrival === "back_forward") setTimeout(resetChoices); // after the browser has filled them in
});

document.addEventListener("htmx:beforeRequest", (event) => {
  const inUse = touched || String(getSelection()) || document.querySelector(":is(#live, #subtitle) :is(:focus, :popover-open)");
  if (document.hidden || inUse) event.preventDefault();
});
document.addEventListener("htmx:afterRequest", ({ detail }) => (document.querySelector("#offline").hidden = detail.successful));
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const reply = detail.serverResponse.replace(/name="csrfmiddlewaretoken" value="\w+"/g, "");
  if (!reply.includes('id="live"') && detail.xhr.status === 200) location.reload(); // signed out meanwhile
  detail.shouldSwap &&= reply !== lastReply;
  lastReply = reply;
  drawn = [...document.querySelectorAll(".chart")];
});
// The old drawings are put back and updated, so that a refresh does not flicker.
document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target.id !== "live") return;
  document.querySelectorAll(".chart").forEach((fresh) => {
    const old = drawn.find((chart) => !chart.isConnected && chart.ariaLabel === fresh.ariaLabel);
    if (!old) return fresh.classList.add("changed");
    old.classList.toggle("changed", old.dataset.figure !== fresh.dataset.figure || !old.firstChild);
    old.dataset.figure = fresh.dataset.figure;
    old.style.height = fresh.style.height;
    fresh.replaceWith(old);
  });
  drawn.filter((chart) => !chart.isConnected).forEach((chart) => window.Plotly?.purge(chart));
  drawCharts(".chart.changed");
});

// An address that ends in #L123 may name a line that is folded away, or that is not on this page of the log.
function showLine() {
  const number = location.hash.match(/^#L(\d+)$/)?.[1];
  if (!number || !document.querySelector("#log")) return;
  const line = document.getElementById(`L${number}`);
  const query = new URLSearchParams(location.search);
  if (line) {
    line.closest("details")?.setAttribute("open", "");
    line.scrollIntoView();
  } else if (query.get("line") !== number) {
    query.set("line", number);
    query.delete("browse");
    location.replace(`?${query}${location.hash}`);
  }
}
addEventListener("hashchange", showLine);
if (arrival === "navigate") showLine(); // Back keeps the reader's place

if (!location.hash) document.querySelector(".log .chosen")?.scrollIntoView();
drawCharts();
