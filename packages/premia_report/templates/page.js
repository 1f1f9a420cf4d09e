// Each chart's specification is the element that follows it.
const drawings = Array.from(document.querySelectorAll(".chart"), (chart) =>
  vegaEmbed(chart, JSON.parse(chart.nextElementSibling.textContent), { renderer: "svg", actions: false }),
);
Promise.all(drawings).then(() => {
  document.body.dataset.charts = "drawn";
});

// Paper cannot be clicked, so the shorter folded parts open for printing.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details[data-print]:not([open])");
  folded.forEach((part) => (part.open = true));
  addEventListener("afterprint", () => folded.forEach((part) => (part.open = false)), { once: true });
});
