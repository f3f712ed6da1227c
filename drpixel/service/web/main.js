// Shows the view that the address names, as in #search?q=words&doc=report.

import { documents } from "./api.js";
import { count, h } from "./dom.js";
import { address, askView, documentsView, searchView } from "./views.js";

const views = new Map(
  Object.entries({ ask: askView, search: searchView, documents: documentsView }).map(([name, view]) => {
    const section = document.querySelector(`[data-view=${name}]`);
    return [name, { section, show: view(section.querySelector("form"), section.querySelector(".results")) }];
  }),
);

const focusField = () => document.querySelector("[data-view]:not([hidden]) :is(input, textarea)").focus();

function route() {
  const [wanted, rest] = location.hash.slice(1).split("?");
  const current = views.has(wanted) ? wanted : "ask";
  const query = Object.fromEntries(new URLSearchParams(rest));
  for (const [name, { section }] of views) {
    section.hidden = name !== current;
    document.querySelector(`nav [href="#${name}"]`).ariaCurrent = name === current ? "page" : null;
  }
  const { section, show } = views.get(current);
  const scope = section.querySelector(".scope");
  if (scope) {
    const everywhere = h("a", { href: address(current, { q: query.q }) }, "Use all documents");
    scope.replaceChildren(h("span", {}, "Only in ", h("strong", {}, query.doc)), everywhere);
    scope.hidden = !query.doc;
  }
  document.title = `${section.ariaLabel} · drpixel`;
  show(query);
  focusField();
  showSize();
}

async function showSize() {
  const size = await documents({ limit: 0 }).catch(() => null); // the view itself reports the failure
  document.querySelector("#size").textContent = size && `${count(size.total, "document")} · ${count(size.pages, "page")}`;
}

addEventListener("hashchange", route);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, textarea, dialog")) return;
  event.preventDefault();
  focusField();
});
route();
