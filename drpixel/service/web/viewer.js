// The page viewer, and the thumbnails that open it.

import { imageUrl, pageDetail } from "./api.js";
import { h, loader } from "./dom.js";

const ZOOMS = [1, 1.5, 2, 3, 4];
const NEIGHBOURS = 2; // on each side
const KEYS = { ArrowLeft: "previous", ArrowRight: "next", "+": "larger", "=": "larger", "-": "smaller", 0: "fit", t: "text" };

const dialog = document.querySelector(".viewer");
const $ = (selector) => dialog.querySelector(selector);
const button = (name) => $(`[data-do=${name}]`);
const stage = $(".stage");
const fill = loader(stage, "Opening the page…");

let opened; // the page that was clicked
let page, pages, zoom, asText;

export function openViewer(target) {
  [opened, pages, asText] = [target, target.page, false];
  for (const place of [stage, $("nav"), $("#viewer-source"), $("#viewer-pages")]) place.replaceChildren();
  $("h2").textContent = target.doc;
  dialog.showModal();
  setZoom(0);
  turnTo(target.page);
}

export function thumbnail(target, width, { heading, number } = {}) {
  const region = target.box ? { box: target.box.join() } : {};
  const label = `${target.doc}, page ${target.page}`;
  return h(
    "button",
    { className: "thumb", title: label, ariaLabel: label, onclick: () => openViewer(target) },
    h("img", { src: imageUrl(target, { width, ...region }), alt: "", loading: "lazy" }),
    heading && h("strong", {}, heading),
    h(
      "span",
      { className: "place" },
      number && h("span", { className: "number" }, `${number}`),
      h("span", { className: "name" }, target.doc),
      h("span", {}, `p. ${target.page}`),
    ),
  );
}

function turnTo(number) {
  page = $("input").value = Math.min(Math.max(Math.round(number) || page, 1), pages);
  button("text").ariaPressed = asText;
  fill(async (signal) => {
    const detail = await pageDetail(opened.doc, page, signal);
    describe(detail);
    if (asText) return h("pre", {}, detail.text || "This page has no text.");
    return sheet(detail);
  });
}

function describe(detail) {
  pages = $("input").max = detail.pages;
  $("h2").textContent = detail.title || detail.doc;
  $("#viewer-source").textContent = detail.source;
  $("#viewer-pages").textContent = `of ${pages}`;
  button("previous").disabled = page === 1;
  button("next").disabled = page === pages;
  const first = Math.max(1, Math.min(page - NEIGHBOURS, pages - 2 * NEIGHBOURS));
  const near = Array.from({ length: Math.min(pages, 2 * NEIGHBOURS + 1) }, (_, index) => first + index);
  $("nav").replaceChildren(...near.map((number) => neighbour({ ...detail, page: number })));
  if (!dialog.contains(document.activeElement) || document.activeElement.disabled) stage.focus();
}

function neighbour(target) {
  const ariaCurrent = target.page === page ? "page" : null;
  return h(
    "button",
    { className: "thumb", ariaLabel: `Page ${target.page}`, ariaCurrent, onclick: () => turnTo(target.page) },
    h("img", { src: imageUrl(target, { width: 200 }), alt: "" }),
    `${target.page}`,
  );
}

async function sheet(detail) {
  const image = h("img", { src: detail.image, alt: `Page ${detail.page} of ${detail.title || detail.doc}` });
  await image.decode().catch(() => Promise.reject(new Error("The page's image could not be loaded.")));
  const element = h("div", { className: "sheet", onclick: (event) => setZoom(zoom ? 0 : 2, event) }, image);
  element.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
  if (opened.box && detail.page === opened.page) {
    const [left, top, right, bottom] = opened.box.map((edge) => 100 * edge);
    const region = element.appendChild(h("div", { className: "region" }));
    region.style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
  }
  return element;
}

// Keeps in place the point that was clicked, or else the middle.
function setZoom(step, click) {
  const frame = stage.getBoundingClientRect();
  const x = click?.clientX ?? frame.x + frame.width / 2;
  const y = click?.clientY ?? frame.y + frame.height / 2;
  const before = $(".sheet")?.getBoundingClientRect();
  zoom = Math.min(Math.max(step, 0), ZOOMS.length - 1);
  stage.style.setProperty("--zoom", ZOOMS[zoom]);
  button("fit").textContent = `${100 * ZOOMS[zoom]}%`;
  if (!before) return;
  const after = $(".sheet").getBoundingClientRect();
  const scale = after.width / before.width;
  stage.scrollBy(after.x + (x - before.x) * scale - x, after.y + (y - before.y) * scale - y);
}

const actions = {
  previous: () => turnTo(page - 1),
  next: () => turnTo(page + 1),
  larger: () => setZoom(zoom + 1),
  smaller: () => setZoom(zoom - 1),
  fit: () => setZoom(0),
  close: () => dialog.close(),
  text() {
    asText = !asText;
    turnTo(page);
  },
};

for (const [name, action] of Object.entries(actions)) button(name).onclick = action;
$("input").onchange = (event) => turnTo(event.target.valueAsNumber);
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
addEventListener("hashchange", actions.close);
dialog.addEventListener("keydown", (event) => {
  const panning = event.key.startsWith("Arrow") && stage.scrollWidth > stage.clientWidth && event.target === stage;
  const otherUse = event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input") || panning;
  if (otherUse || !KEYS[event.key]) return;
  event.preventDefault();
  actions[KEYS[event.key]]();
});
