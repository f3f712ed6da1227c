// The three views. Each takes its section and returns what to do when the address leads to it.

import { documents, imageUrl, search } from "./api.js";
import { count, empty, h, loader, noDocuments } from "./dom.js";
import { pastEpisode, startEpisode } from "./episode.js";
import { openViewer, thumbnail } from "./viewer.js";

const KEPT_EPISODES = 10;
const HITS = 12;
const MOST_HITS = 96;
const LISTED = 50;

export function address(view, query) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return given.size ? `#${view}?${given}` : `#${view}`;
}

const only = (doc) => (doc ? [doc] : []);
const isEmpty = async (signal) => (await documents({ limit: 0 }, signal)).total === 0;

export function askView(form, results) {
  const past = JSON.parse(sessionStorage.episodes ?? "[]"); // so that a reload loses no answer
  const welcome = results.appendChild(h("div"));
  const fill = loader(welcome, "Connecting…");
  results.append(...past.map(({ question, answer }) => pastEpisode(question, answer)));
  let scope;

  form.question.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    const question = form.question.value.trim();
    if (!question) return;
    form.reset();
    welcome.remove();
    const keep = (answer) => {
      past.unshift({ question, answer });
      sessionStorage.episodes = JSON.stringify(past.slice(0, KEPT_EPISODES));
    };
    results.prepend(startEpisode({ question, docs: only(scope) }, keep));
  };

  return ({ doc }) => {
    scope = doc;
    if (past.length || !welcome.isConnected) return;
    const words = "The agent searches the pages, reads them as you would, figures and tables included, and cites its evidence.";
    fill(async (signal) => ((await isEmpty(signal)) ? noDocuments() : empty("What would you like to know?", words)));
  };
}

export function searchView(form, results) {
  const fill = loader(results, "Searching…");
  let scope;

  async function hits(query, k, signal) {
    const found = query ? await search({ query, k, docs: only(scope) }, signal) : [];
    if (!found.length) {
      if (await isEmpty(signal)) return noDocuments();
      if (query) return empty("No page matches", "Try other words, or fewer.");
      return empty("Find a page", "Describe what is on it. Results are the pages themselves.");
    }
    const more = () => fill((signal) => hits(query, 2 * k, signal));
    return [
      h("div", { className: "pages large" }, found.map((hit) => thumbnail(hit, 480, { heading: hit.title }))),
      found.length === k && k < MOST_HITS && h("p", {}, h("button", { onclick: more }, "More pages")),
    ];
  }

  function show({ q = "", doc }) {
    [form.query.value, scope] = [q, doc];
    fill((signal) => hits(q.trim(), HITS, signal));
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    const query = { q: form.query.value, doc: scope };
    history.pushState(null, "", address("search", query));
    show(query);
  };
  return show;
}

export function documentsView(form, results) {
  const fill = loader(results, "Listing the documents…");

  async function list(offset, signal) {
    const containing = form.containing.value.trim();
    const { total, pages, documents: found } = await documents({ containing, offset, limit: LISTED }, signal);
    if (!total) return containing ? empty("No document matches", "No title or name holds those letters.") : noDocuments();
    const range = total > LISTED ? `${offset + 1}–${offset + found.length} of ` : "";
    const turn = (label, to) => h("button", { onclick: () => show(to).then(() => scrollTo(0, 0)) }, label);
    return [
      h("p", { className: "muted count" }, `${range}${count(total, "document")}, ${count(pages, "page")}`),
      h("ul", { className: "documents" }, found.map(row)),
      offset > 0 && turn("Previous", offset - LISTED),
      " ",
      offset + LISTED < total && turn("Next", offset + LISTED),
    ];
  }

  const show = (offset) => fill((signal) => list(offset, signal));
  form.oninput = () => show(0);
  form.onsubmit = (event) => event.preventDefault();
  return () => show(0);
}

function row(entry) {
  const { doc, title, authors, date, pages } = entry;
  const by = authors.length > 3 ? `${authors[0]} et al.` : authors.join(", ");
  const facts = [title && doc, by, date, count(pages, "page")].filter(Boolean).join(" · ");
  return h(
    "li",
    {},
    h(
      "button",
      { className: "open", onclick: () => openViewer(entry) },
      h("img", { src: imageUrl(entry, { width: 120 }), alt: "", loading: "lazy" }),
      h("span", {}, h("strong", {}, title || doc), h("span", { className: "muted" }, facts)),
    ),
    h("a", { href: address("ask", { doc }), ariaLabel: `Ask about ${doc}` }, "Ask"),
    h("a", { href: address("search", { doc }), ariaLabel: `Search in ${doc}` }, "Search"),
  );
}
