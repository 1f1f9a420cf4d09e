// Fills a ranking's table with both of its ends, or with the stocks that match the search.
const AT_EACH_END = 10;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

for (const figure of all(".ranking")) {
  const data = JSON.parse(figure.querySelector("script").textContent);
  const [stocks, meanings] = [data.stocks, new Map(data.meanings)];
  const [search, status, body] = ["input", "[role=status]", "tbody"].map((name) => figure.querySelector(name));

  const driver = ([adds, name, standing]) =>
    element(
      "li",
      "",
      element("b", adds.startsWith("+") ? "up" : "down", adds),
      element("span", "", [name, standing].filter(Boolean).join(": "), element("small", "", meanings.get(name) ?? "")),
    );
  const row = ([rank, name, forecast, decile, drivers]) =>
    element(
      "tr",
      "",
      element("td", "number", rank),
      element("td", "stock", name),
      element("td", "number", forecast),
      element("td", "number", decile),
      element("td", "drivers", element("ul", "", ...drivers.map(driver))),
    );

  const fill = () => {
    const asked = search.value.trim().toLowerCase();
    const found = stocks.filter(([, name]) => name.toLowerCase().includes(asked));
    const isExact = ([, name]) => name.toLowerCase() === asked;
    let shown = found.sort((a, b) => isExact(b) - isExact(a)).slice(0, 2 * AT_EACH_END);
    const count = found.length.toLocaleString("en");
    if (asked) {
      const cut = found.length > shown.length ? `, of which the first ${shown.length} are shown` : "";
      status.textContent = found.length ? `Matches: ${count}${cut}.` : "No stock of this month has such a name.";
    } else if (found.length > shown.length) {
      shown = [...found.slice(0, AT_EACH_END), ...found.slice(-AT_EACH_END)];
      status.textContent = `The ${AT_EACH_END} highest and the ${AT_EACH_END} lowest of ${count} stocks.`;
    } else {
      status.textContent = "Every stock.";
    }
    body.replaceChildren(...shown.map(row));
    if (!asked && found.length > shown.length) body.children[AT_EACH_END].className = "after-gap";
  };
  search.addEventListener("input", fill);
  fill();
}
