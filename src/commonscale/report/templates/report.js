"use strict";
// The page reads and opens without this script. It adds sorting, searching and paging, and unpacks the later rows'
// explanations. Ids reach the page only as text nodes.

const MORE_ROWS = 100;
const PRINTED_ROWS = 1000;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const whole = (number) => number.toLocaleString("en");
const nameOf = (row) => row.querySelector("th").textContent;
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

// "<1%" and ">99%" sort beside 1% and 99%, and a blank comes last.
function sortKey(cell) {
  const text = cell.textContent.trim();
  return parseFloat(text.replace(/[,<>]/g, "")) + ({ "<": -0.5, ">": 0.5 }[text[0]] ?? 0);
}

// Makes a table sortable, searchable and paged. `unpack` gives the explanation of a row that came without one.
function listing(section, unpack) {
  const body = section.querySelector("tbody"), page = Number(section.dataset.page);
  const all = [], explanations = new Map();
  for (const row of body.rows) {
    if (row.className === "explanation") explanations.set(all.at(-1), row);
    else all.push(row);
  }
  const search = section.querySelector("input"), more = section.querySelector(".more button");
  const position = new Map(all.map((row, at) => [row, at]));
  let sorted = all, limit = page, names;

  function show() {
    const wanted = folded(search.value.trim());
    if (wanted) names ??= all.map((row) => folded(nameOf(row)));
    const found = wanted ? sorted.filter((row) => names[position.get(row)].includes(wanted)) : sorted;
    const shown = found.slice(0, limit);
    body.replaceChildren();
    for (const row of shown) {
      if (!explanations.has(row)) explanations.set(row, unpack(row, position.get(row)));
      body.append(row, explanations.get(row));
    }
    section.classList.toggle("rearranged", shown.some((row, at) => row !== all[at]));
    more.hidden = shown.length === found.length;
    const count = wanted || !more.hidden ? `Showing ${whole(shown.length)} of ${whole(found.length)}.` : "";
    section.querySelector("[role=status]").textContent = found.length ? count : "Nothing matches.";
  }

  for (const header of section.querySelectorAll("th[data-first]")) {
    header.append(element("button", ...header.childNodes));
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
    last.nextElementSibling.querySelector("summary").focus({ preventScroll: true });
  });
  addEventListener("beforeprint", () => {
    const before = limit;
    limit = all.length <= PRINTED_ROWS ? all.length : limit;
    show();
    addEventListener("afterprint", () => { limit = before; show(); }, { once: true });
  });
  body.addEventListener("click", ({ target }) => {
    const row = target.closest("tr");
    if (position.has(row) && !target.closest("summary")) row.querySelector("details").toggleAttribute("open");
  });
  show();
  section.classList.add("ready");
}

// Puts figures into a sentence such as "{rater} gave {rating}.", in the order of its fields.
function sentence(template, figures, names) {
  return template.split(/[{}]/).map((piece, at) => {
    if (at % 2 === 0) return piece;
    const figure = figures[(at - 1) / 2];
    return piece === "rater" ? element("b", element("bdi", names[figure])) : figure.toLocaleString("en", { maximumFractionDigits: 15 });
  });
}

function unpacker(section) {
  const data = JSON.parse(section.querySelector("script").textContent), blank = section.querySelector("template").content;
  return (row, at) => {
    const [, name, score, range] = row.cells, made = blank.firstElementChild.cloneNode(true);
    name.prepend(element("details", element("summary", name.firstChild ?? "")));
    made.querySelector("p").append(data.campaigns[at] ?? "");
    for (const [kind, percent, adds, ...figures] of data.items[at - data.first]) {
      const share = percent === null ? "" : `${percent || "<1"}%`;
      const cells = [sentence(data.sentences[kind], figures, data.names), [share], [adds.toFixed(data.digits)]];
      made.querySelector("tbody").append(element("tr", ...cells.map((cell) => element("td", ...cell))));
    }
    made.querySelector("tfoot span")?.append(range.textContent);
    made.querySelector("tfoot td:last-child").replaceChildren(score.textContent);
    return made;
  };
}

document.documentElement.className = "scripted";
addEventListener("DOMContentLoaded", () => {
  for (const section of document.querySelectorAll(".ranking")) listing(section, unpacker(section));
  for (const section of document.querySelectorAll(".raters")) listing(section);
});
