// Search, and tracing a path through the flow picture. All else on a page works without this script.

/**
 * A subject or a Pipe, as search-index.js has it. A field is its path, doc and anchor.
 * @typedef {object} Page
 * @property {string} kind
 * @property {string} name
 * @property {string} href
 * @property {string} doc
 * @property {string[]} also
 * @property {[string, string, string][]} fields
 */

/**
 * What a search can find. `key` is its name and `text` all that it is found by, both folded.
 * @typedef {{name: string, where: string, doc: string, href: string, key: string, text: string, within: string}} Entry
 */

const MOST_HITS = 50;
const root = document.documentElement.dataset.root ?? "";
const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
const [results, count, hits, main] = ["#results", "#count", "#hits", "main"].map(
  (selector) => /** @type {HTMLElement} */ (document.querySelector(selector)),
);
const indexScript = Object.assign(document.createElement("script"), { src: `${root}search-index.js` });

/** @type {Entry[] | undefined} */
let entries;

/** Lets `birth_date` find `birthDate`, and `cafe` find `Café`. @param {string} text */
function fold(text) {
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\u0300-\u036f]|[_-]/g, "");
}

/** search-index.js calls this. @param {Page[]} pages */
// biome-ignore lint/correctness/noUnusedVariables: its caller is generated
function catalogIndex(pages) {
  entries = pages.flatMap(({ kind, name, href, doc, also, fields }) => {
    const key = fold(name);
    const where = kind === "pipe" ? "Pipe" : "Subject";
    const page = { name, where, doc, href, key, text: fold([name, doc, ...also].join("\n")), within: "" };
    const own = fields.map(([path, doc, anchor]) => ({
      name: path,
      where: name,
      doc,
      href: `${href}#${encodeURIComponent(anchor)}`,
      key: fold(path),
      text: fold(`${path}\n${doc}`),
      within: key,
    }));
    return [page, ...own];
  });
  show();
}

/**
 * 0 unless each word is found. A field's subject narrows a search, and is not enough by itself.
 * @param {Entry} entry @param {string[]} words
 */
function score({ key, text, within }, words) {
  let points = 0;
  for (const word of words) {
    if (key === word || key.endsWith(`.${word}`)) points += 8;
    else if (key.startsWith(word)) points += 6;
    else if (key.includes(word)) points += 4;
    else if (text.includes(word)) points += 1;
    else if (!within.includes(word)) return 0;
  }
  return points && points + (within ? 0 : 2.5);
}

/** @param {string} kind @param {string} text @param {RegExp} typed */
function span(kind, text, typed) {
  const parts = text.split(typed).map((part, index) => {
    return index % 2 ? Object.assign(document.createElement("mark"), { textContent: part }) : part;
  });
  const element = Object.assign(document.createElement("span"), { className: kind });
  element.append(...parts);
  return element;
}

/** Only on first use, so that the index's size costs a page nothing. */
function loadIndex() {
  if (!indexScript.isConnected) document.head.append(indexScript);
}

function show() {
  loadIndex();
  const query = search.value.trim();
  results.hidden = !query;
  main.hidden = !results.hidden;
  if (!entries || !query) return;
  const words = fold(query).split(/\s+/).filter(Boolean);
  const found = entries
    .map((entry) => ({ entry, points: score(entry, words) }))
    .filter(({ points }) => points > 0)
    .sort((a, b) => b.points - a.points);
  const typed = new RegExp(`(${query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "|")})`, "i");
  const items = found.slice(0, MOST_HITS).map(({ entry }) => {
    const link = Object.assign(document.createElement("a"), { href: root + entry.href });
    link.append(span("name", entry.name, typed), span("about", entry.doc, typed), span("aside", entry.where, typed));
    const item = document.createElement("li");
    item.append(link);
    return item;
  });
  hits.replaceChildren(...items);
  const total = found.length === 1 ? "1 match" : `${found.length || "No"} matches`;
  count.textContent = found.length > MOST_HITS ? `The best ${MOST_HITS} of ${total}` : total;
  scrollTo(0, 0);
}

function closeSearch() {
  search.value = "";
  show();
}

search.addEventListener("focus", loadIndex);
search.addEventListener("input", show);
hits.addEventListener("click", (event) => {
  // A hit on this same page loads nothing, so the page must come back by itself.
  const link = /** @type {Element} */ (event.target).closest("a");
  if (link?.pathname === location.pathname && !event.ctrlKey && !event.metaKey) closeSearch();
});

document.addEventListener("keydown", (event) => {
  const stops = [search, ...(results.hidden ? [] : hits.querySelectorAll("a"))];
  const at = stops.findIndex((stop) => stop.matches(":focus"));
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.key === "/" && at !== 0) search.focus();
  else if (event.key === "Escape" && !results.hidden) closeSearch();
  else if (event.key === "Enter" && at === 0) stops[1]?.click();
  else if (event.key === "ArrowDown" && at >= 0) stops[at + 1]?.focus();
  else if (event.key === "ArrowUp" && at > 0) stops[at - 1].focus();
  else return;
  event.preventDefault();
});

for (const canvas of document.querySelectorAll(".canvas")) {
  /** @param {Element | null} element */
  const topicsOf = (element) => element?.getAttribute("data-topics")?.split(" ");
  /** @param {Event} event */
  const trace = ({ type, target }) => {
    const chosen = type.endsWith("out") ? undefined : topicsOf(/** @type {Element} */ (target).closest(".box"));
    for (const part of canvas.querySelectorAll("[data-topics]")) {
      part.classList.toggle("faded", !!chosen && !topicsOf(part)?.some((topic) => chosen.includes(topic)));
    }
  };
  for (const type of ["mouseover", "mouseout", "focusin", "focusout"]) canvas.addEventListener(type, trace);
}
