"use strict";
// Ids reach the page only as text nodes.

const MORE_ROWS = 100;
const PRINTED_ROWS = 1000;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const whole = (number) => number.toLocaleString("en");
const percent = (share) => (share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
const nameOf = (row) => row.querySelector("th").textContent;
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function plainTable(headers, rows) {
  const line = (cells, tag) => element("tr", ...cells.map((cell, at) => element(at ? tag : "th", cell)));
  const table = element("table", element("thead", line(headers, "th")), element("tbody", ...rows.map((row) => line(row, "td"))));
  table.className = "plain";
  return table;
}

// "<1%" and ">99%" sort beside 1% and 99%, and a blank comes last.
function sortKey(cell) {
  const text = cell.textContent.trim();
  return parseFloat(text.replace(/[,<>]/g, "")) + ({ "<": -0.5, ">": 0.5 }[text[0]] ?? 0);
}

// Makes a table sortable, searchable and paged. `open` is told of each row that is chosen, with its first position.
function listing(section, open) {
  const body = section.querySelector("tbody"), all = [...body.rows], page = Number(section.dataset.page);
  const search = section.querySelector("input"), more = section.querySelector(".more button");
  const position = new Map(all.map((row, at) => [row, at]));
  let sorted = all, limit = page, names;

  function show() {
    const wanted = folded(search.value.trim());
    if (wanted) names ??= all.map((row) => folded(nameOf(row)));
    const found = wanted ? sorted.filter((row) => names[position.get(row)].includes(wanted)) : sorted;
    const shown = found.slice(0, limit);
    for (const row of shown) row.hidden = false;
    body.replaceChildren();
    for (const row of shown) body.append(row, ...(row.opened ? [row.opened] : []));
    section.classList.toggle("rearranged", shown.some((row, at) => row !== all[at]));
    more.hidden = shown.length === found.length;
    const count = wanted || !more.hidden ? `Showing ${whole(shown.length)} of ${whole(found.length)}.` : "";
    section.querySelector("[role=status]").textContent = found.length ? count : "Nothing matches.";
  }

  for (const header of section.querySelectorAll("th[data-first]")) {
    header.addEventListener("click", () => {
      const order = { ascending: "descending", descending: "ascending" }[header.ariaSort] ?? header.dataset.first;
      for (const other of header.parentNode.cells) other.ariaSort = other === header ? order : null;
      const isName = header.classList.contains("name"), sign = order === "ascending" ? 1 : -1;
      const keys = all.map((row) => (isName ? nameOf(row) : sortKey(row.cells[header.cellIndex])));
      const compare = isName ? (a, b) => sign * byName(a, b) : (a, b) => isNaN(a) - isNaN(b) || sign * (a - b);
      const tie = order === header.dataset.first ? 1 : -1;
      sorted = [...all.keys()].sort((a, b) => compare(keys[a], keys[b]) || tie * (a - b)).map((at) => all[at]);
      show();
    });
  }
  search.addEventListener("input", () => { limit = page; show(); });
  more.addEventListener("click", () => {
    const last = body.lastElementChild;
    limit += Math.max(MORE_ROWS, limit);
    show();
    last.nextElementSibling.querySelector("button").focus({ preventScroll: true });
  });
  addEventListener("beforeprint", () => {
    const before = limit;
    limit = all.length <= PRINTED_ROWS ? all.length : limit;
    show();
    addEventListener("afterprint", () => { limit = before; show(); }, { once: true });
  });
  body.addEventListener("click", ({ target }) => {
    const row = target.closest("tr");
    if (position.has(row)) open(row, position.get(row));
  });
  show();
  return all;
}

function explanation(data, row, at) {
  const [listed, unlisted, prior, last] = data.items[at].map((part) => part || []);
  const mark = (value) => value.toFixed(data.digits);
  const adds = (value) => value.toFixed(data.digits + (listed.length > 4)); // or rounding would spoil the sum
  const counted = (value, share) => [mark(value), percent(share), adds(value * share)];
  const place = (quantile) => (quantile === null ? "" : `${Math.round(100 * quantile)}%`);
  const table = plainTable(["From", "Mark", "Among their marks", "Counted as", "Share", "Adds"], [
    ...listed.map(([name, given, quantile, isDiscounted, ...rest]) =>
      [data.names[name] + (isDiscounted ? " (discounted)" : ""), given, place(quantile), ...counted(...rest)]),
    ...unlisted.map(([n, ...rest]) => [`${whole(n)} ${listed.length ? "more " : ""}rating${n > 1 ? "s" : ""}`, "", "", ...counted(...rest)]),
    ...prior.map((part) => ["Pull towards a typical score", "", "", ...counted(...part)]),
    ...last.map(([amount]) => [data.lastStep, "", "", "", "", adds(amount)]),
    ["Score", "", "", "", "", row.cells[2].textContent],
  ]);
  const range = row.cells[3].textContent;
  const cell = element("td", table, element("p", `${range && `The true score is likely to be from ${range}. `}` +
    "“Among their marks” is the share of that rater’s marks that are no better than this one."));
  if (data.reasons[at]) cell.prepend(element("p", data.reasons[at]));
  cell.colSpan = row.cells.length;
  return Object.assign(element("tr", cell), { className: "explanation" });
}

function ranking(section, data) {
  listing(section, (row, at) => {
    row.opened?.remove();
    row.opened = row.opened ? null : explanation(data, row, at);
    if (row.opened) row.after(row.opened);
    row.querySelector("button").ariaExpanded = Boolean(row.opened);
  });
}

function raters(section, data) {
  const select = section.querySelector("select"), panel = section.querySelector(".chosen div");
  const rows = listing(section, (row, at) => {
    choose(at);
    panel.scrollIntoView({ block: "nearest" });
  });

  function choose(at) {
    select.selectedIndex = at;
    for (const marked of section.querySelectorAll(".picked")) marked.classList.remove("picked");
    for (const marked of [rows[at], section.querySelector(`[id$="-scale-${at}"]`)]) marked?.classList.add("picked");
    const marks = data.raters[at], listed = marks.reduce((sum, [, n]) => sum + n, 0);
    const lines = marks.map(([given, n, ...values]) => [given, whole(n), ...values.map((value) => value.toFixed(data.digits))]);
    panel.replaceChildren(plainTable(["Mark", "Times", "On the consensus scale", "Counted as"], lines.reverse()));
    if (listed < sortKey(rows[at].cells[3])) panel.append(element("p", `These are ${marks.length} of their marks, evenly spaced.`));
  }

  select.append(...rows.map((row) => element("option", nameOf(row))));
  select.addEventListener("change", () => choose(select.selectedIndex));
  choose(0);
}

for (const article of document.querySelectorAll("article")) {
  const data = JSON.parse(article.querySelector(":scope > script").textContent);
  ranking(article.querySelector(".ranking"), data);
  for (const section of article.querySelectorAll(".raters")) raters(section, data);
}
