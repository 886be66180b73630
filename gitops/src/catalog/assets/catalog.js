// Search, and tracing a path through the flow picture. All else on a page works without this script.

/**
 * A page, as search-index.js has it. Its parts are its fields or sinks, each as its name, doc and anchor.
 * @typedef {object} Page
 * @property {string} kind
 * @property {string} name
 * @property {string} href
 * @property {string} doc
 * @property {string} owner
 * @property {string[]} also
 * @property {[string, string, string][]} parts
 */

/**
 * What a search can find. `key` is its name and `text` all that it is found by, both folded.
 * @typedef {object} Entry
 * @property {string} name
 * @property {string} where
 * @property {string} owner
 * @property {string} doc
 * @property {string[]} also
 * @property {string} href
 * @property {string} key
 * @property {string} text
 * @property {string} within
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
  entries = pages.flatMap(({ kind, name, href, doc, owner, also, parts }) => {
    const key = fold(name);
    const text = fold([name, doc, owner, ...also].join("\n"));
    const page = { name, where: kind, owner, doc, also, href, key, text, within: "" };
    const own = parts.map(([path, doc, anchor]) => ({
      name: path,
      where: name,
      owner,
      doc,
      also: [],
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

/** Its doc, after whatever else a word was found in. @param {Entry} entry @param {string[]} words */
function reason({ name, doc, owner, also }, words) {
  const shown = fold([name, doc, owner].join("\n"));
  const others = words.filter((word) => !shown.includes(word));
  const found = others.map((word) => also.find((text) => fold(text).includes(word)));
  return [...new Set(found), doc].filter(Boolean).join(" · ");
}

/** Only on first use, so that the index's size costs a page nothing. */
function loadIndex() {
  if (!indexScript.isConnected) document.head.append(indexScript);
}

function show() {
  const query = search.value.trim();
  if (query) loadIndex();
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
    const texts = { name: entry.name, about: reason(entry, words), aside: entry.where, owner: entry.owner };
    link.append(...Object.entries(texts).map(([kind, text]) => span(kind, text, typed)));
    const item = document.createElement("li");
    item.append(link);
    return item;
  });
  hits.replaceChildren(...items);
  const total = found.length === 1 ? "1 match" : `${found.length || "No"} matches`;
  count.textContent = found.length > MOST_HITS ? `The best ${MOST_HITS} of ${total}` : total;
}

/** The query is part of the address, so that Back returns to the hits, and a search can be shared. */
function changeSearch() {
  const query = search.value;
  show();
  if (query) scrollTo(0, 0);
  const address = new URL(location.href);
  address.search = query && new URLSearchParams({ q: query }).toString();
  history.replaceState(null, "", address);
}

function closeSearch() {
  search.value = "";
  changeSearch();
}

function restoreSearch() {
  search.value = new URLSearchParams(location.search).get("q") ?? "";
  show();
}

search.addEventListener("focus", loadIndex);
search.addEventListener("input", changeSearch);
addEventListener("popstate", restoreSearch);
addEventListener("pageshow", ({ persisted }) => persisted && restoreSearch());
if (location.search) restoreSearch();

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
