// Shows one question at a time beside its gold page, and saves each decision as it is made.

import { post, request } from "./api.js";
import { failure, h, loader } from "./dom.js";

const form = document.querySelector("form");
const { question, answer } = form.elements;
const [message, page] = ["message", "page"].map((id) => document.getElementById(id));
const say = (id, textContent, more) => Object.assign(document.getElementById(id), { textContent }, more);
const fillPage = loader(page, "Loading the page");
const isOpen = (entry) => entry.review === "model-labelled";

let entries = [];
let at = 0;
let saving = false;

async function goldPage(entry, signal) {
  const image = h("img", { src: `/api/questions/${entry.id}/page`, alt: `Page ${entry.pages[0]} of ${entry.doc}` });
  await image.decode().catch(async () => {
    await request(image.getAttribute("src"), { signal }); // for the reason
    throw new Error("The page cannot be shown.");
  });
  const [left, top, right, bottom] = entry.region.map((edge) => 100 * edge);
  const mark = h("div", { className: "evidence", role: "img", ariaLabel: "The evidence" });
  mark.style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
  requestAnimationFrame(() => page.scrollTo(0, mark.offsetTop + (mark.offsetHeight - page.clientHeight) / 2));
  return h("figure", {}, image, mark);
}

function show(place) {
  const entry = entries[(at = Math.max(0, Math.min(entries.length - 1, place)))];
  const open = entries.filter(isOpen).length;
  Object.assign(document.querySelector("progress"), { max: entries.length, value: entries.length - open });
  say("tally", `${entries.length - open} of ${entries.length} reviewed`);
  say("place", `Question ${at + 1}`);
  say("review", entry.review, { className: entry.review });
  say("about", `${entry.modality} · ${entry.doc}, page ${entry.pages[0]} · ${entry.split} · by ${entry.model}`);
  [question.value, answer.value, form.hidden] = [entry.question, entry.answer, false];
  message.replaceChildren(open ? "" : h("p", { className: "notice" }, "Every question is reviewed. You can close this page."));
  page.focus({ preventScroll: true });
  page.replaceChildren(); // never a question beside another's page
  fillPage((signal) => goldPage(entry, signal));
}

async function decide(verdict) {
  if (saving || (verdict === "accept" && !form.reportValidity())) return;
  saving = true;
  const entry = entries[at];
  const words = verdict === "accept" ? { question: question.value, answer: answer.value } : entry;
  try {
    const body = { verdict, question: words.question, answer: words.answer };
    entries[at] = await (await post(`/api/questions/${entry.id}`, body)).json();
    const next = [entries.findIndex((other, place) => place > at && isOpen(other)), entries.findIndex(isOpen), at];
    show(next.find((place) => place >= 0));
  } catch (error) {
    message.replaceChildren(failure(`Not saved. ${error.message}`, () => decide(verdict)));
  }
  saving = false;
}

const move = (by) => () => saving || show(at + by);
const keys = {
  a: () => decide("accept"),
  r: () => decide("reject"),
  e: () => question.focus(),
  j: move(1),
  k: move(-1),
  ArrowRight: move(1),
  ArrowLeft: move(-1),
};
const keysWhileEditing = { Enter: keys.a, Escape: move(0) };

document.addEventListener("keydown", (event) => {
  const action = (event.target.matches("textarea") ? keysWhileEditing : keys)[event.key];
  const modified = event.ctrlKey || event.metaKey || event.altKey || event.shiftKey || event.isComposing;
  if (!action || modified || form.hidden) return;
  event.preventDefault();
  if (!event.repeat) action(); // a key that is held must not decide on questions unseen
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  keys.a();
});
for (const button of form.querySelectorAll("[data-key]")) button.onclick = keys[button.dataset.key];

loader(message, "Loading the questions")(async (signal) => {
  entries = await (await request("/api/questions", { signal })).json();
  show(entries.findIndex(isOpen));
  return [...message.childNodes];
});
