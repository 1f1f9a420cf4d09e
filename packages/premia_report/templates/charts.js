// Draws the charts that can be seen, each at the width that it has, and shows their tooltips.
const all = (selector) => [...document.querySelectorAll(selector)];
const tooltip = document.getElementById("tooltip");
const charts = all(".chart");
const drawn = new Map();
let drawing = 0;

function showTooltip(event, value) {
  tooltip.hidden = value == null;
  if (tooltip.hidden) return;
  const lines = typeof value === "object" ? Object.entries(value).map((pair) => pair.join(": ")) : [value];
  tooltip.textContent = lines.join("\n");
  // Above the pointer, where a finger does not cover it.
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const left = Math.min(event.clientX - width / 2, document.documentElement.clientWidth - width - 8);
  const top = event.clientY - height - 16;
  tooltip.style.translate = `${Math.max(8, left)}px ${top < 8 ? event.clientY + 24 : top}px`;
}
for (const name of ["scroll", "pointerdown", "hashchange"]) addEventListener(name, () => (tooltip.hidden = true));

async function drawChart(chart) {
  const state = { width: chart.clientWidth };
  drawn.get(chart)?.view?.finalize();
  drawn.set(chart, state);
  // Each chart's specification is the element that follows it.
  const specification = { ...JSON.parse(chart.nextElementSibling.textContent), width: state.width };
  const options = { renderer: "svg", actions: false, tooltip: (_, event, item, value) => showTooltip(event, value) };
  state.view = (await vegaEmbed(chart, specification, options)).view;
  // A finger does not hover.
  state.view.addEventListener("click", (event, item) => showTooltip(event, item?.tooltip));
}

// With `pauses` the page answers between charts. Without, all are drawn before the browser does anything else.
async function drawCharts(pauses = true) {
  const isDue = (chart) =>
    !chart.closest("[hidden], details:not([open])") && drawn.get(chart)?.width !== chart.clientWidth;
  drawing += 1;
  document.body.dataset.charts = "drawing";
  for (let chart; (chart = charts.find(isDue)); ) {
    await drawChart(chart).catch(reportError);
    if (pauses) await new Promise((resume) => setTimeout(resume));
  }
  drawing -= 1;
  if (!drawing) document.body.dataset.charts = "drawn";
}
