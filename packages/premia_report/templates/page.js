// Shows one section at a time, works the menu, and lays the whole page out for paper.
const sections = all("main > section");
const menu = document.getElementById("menu");
let current = sections[0];
let foldedOnScreen = null;

function openMenu(isOpen) {
  menu.setAttribute("aria-expanded", isOpen);
}

function show(section) {
  current = section;
  // The browser's own search still finds what is hidden in this way.
  sections.forEach((other) => (other.hidden = other !== section && "until-found"));
  all("#links a").forEach((link, place) => (link.ariaCurrent = sections[place] === section ? "page" : null));
  menu.textContent = section.firstElementChild.textContent;
  drawCharts();
}

function followAddress() {
  show(sections.find((section) => `#${encodeURI(section.id)}` === location.hash) ?? sections[0]);
  scrollTo(0, 0);
}

addEventListener("hashchange", () => {
  followAddress();
  current.firstElementChild.focus({ preventScroll: true });
});
sections.forEach((section) => section.addEventListener("beforematch", () => show(section)));
addEventListener("click", ({ target }) => openMenu(target === menu && menu.ariaExpanded === "false"));
addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && menu.ariaExpanded === "true") {
    openMenu(false);
    menu.focus();
  }
});
addEventListener("toggle", () => drawCharts(), true);
addEventListener("resize", () => drawCharts());

// Paper cannot be clicked or scrolled, so every part opens, and a table that is too wide shrinks.
function layOutForPaper() {
  foldedOnScreen ??= all("details:not([open], .long)");
  document.documentElement.classList.add("paper");
  sections.forEach((section) => (section.hidden = false));
  foldedOnScreen.forEach((part) => (part.open = true));
  all(".scroll > table").forEach((table) => (table.style.zoom = ""));
  const fits = all(".scroll").map((frame) => [frame.firstElementChild, frame.clientWidth / frame.scrollWidth]);
  fits.forEach(([table, fit]) => (table.style.zoom = fit < 1 ? 0.97 * fit : ""));
  return drawCharts(false);
}

addEventListener("beforeprint", layOutForPaper);
addEventListener("afterprint", () => {
  document.documentElement.classList.remove("paper");
  foldedOnScreen?.forEach((part) => (part.open = false));
  foldedOnScreen = null;
  all(".scroll > table").forEach((table) => (table.style.zoom = ""));
  show(current);
});
document.getElementById("print").addEventListener("click", () => layOutForPaper().then(() => print()));

if (current) followAddress();
