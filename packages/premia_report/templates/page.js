// Charts are drawn one at a time, those in sight first, so that a page with a hundred answers at once.
// None is skipped, since paper does not scroll.
const waiting = new Set(document.querySelectorAll(".chart"));
const inSight = new Set();
const watcher = new IntersectionObserver(
  (entries) => entries.forEach((entry) => inSight[entry.isIntersecting ? "add" : "delete"](entry.target)),
  { rootMargin: "50% 0px" },
);
waiting.forEach((chart) => watcher.observe(chart));

// Unlike a timer, a message is not slowed in a tab that is out of sight.
const turns = new MessageChannel();
turns.port1.onmessage = async () => {
  const [chart] = [...[...inSight].filter((seen) => waiting.has(seen)), ...waiting];
  if (!waiting.delete(chart)) {
    document.body.dataset.charts = "drawn";
    return;
  }
  try {
    // Each chart's specification is the element that follows it.
    await vegaEmbed(chart, JSON.parse(chart.nextElementSibling.textContent), { renderer: "svg", actions: false });
    chart.style.minHeight = "";
  } finally {
    turns.port2.postMessage(null);
  }
};
turns.port2.postMessage(null);

// Paper cannot be clicked, so the shorter folded parts open for printing.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details[data-print]:not([open])");
  folded.forEach((part) => (part.open = true));
  addEventListener("afterprint", () => folded.forEach((part) => (part.open = false)), { once: true });
});
