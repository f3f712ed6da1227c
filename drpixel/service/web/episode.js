// One question: its research as it unfolds, and its answer.

import { ask } from "./api.js";
import { count, failure, h, waiting } from "./dom.js";
import { openViewer, thumbnail } from "./viewer.js";

const VERBS = { open_page: "Opened a page", zoom: "Zoomed in", answer: "Concluded" };

// `onEnd` gets the answer, if one comes.
export function startEpisode(request, onEnd) {
  const view = new EpisodeView(request.question);
  async function run() {
    const stopper = new AbortController();
    const status = waiting("Waiting for the agent…");
    view.steps.replaceChildren();
    view.addWords({ kind: "reset" });
    view.show(view.draft.answer, status, h("button", { onclick: () => stopper.abort() }, "Stop"));
    try {
      for await (const event of ask(request, stopper.signal)) {
        if (event.event === "start") status.textContent = `${event.model} is thinking…`;
        if (event.event === "delta") {
          if (event.kind === "status") status.textContent = event.text;
          else view.addWords(event);
        }
        if (event.event === "step") {
          view.addStep(event);
          status.textContent = event.pages.length ? `Reading ${count(event.pages.length, "page")}…` : "Thinking…";
        }
        if (event.event === "answer") {
          view.conclude(event);
          onEnd(event);
        }
      }
    } catch (error) {
      view.addWords({ kind: "reset" });
      const stopped = h("div", { className: "notice" }, "Stopped.", h("button", { onclick: run }, "Ask again"));
      view.show(stopper.signal.aborted ? stopped : failure(error.message, run));
    }
  }
  run();
  return view.element;
}

export function pastEpisode(question, answer) {
  const view = new EpisodeView(question);
  answer.steps.forEach((step) => view.addStep(step));
  view.conclude(answer);
  return view.element;
}

class EpisodeView {
  steps = h("ol", { className: "steps" });
  #outcome = h("div", { ariaLive: "polite" });
  #thumbnails = [];
  draft = { reasoning: h("p", { className: "draft muted" }), answer: h("p", { className: "draft" }) };

  constructor(question) {
    this.element = h(
      "article",
      { className: "episode" },
      h("h2", {}, question),
      h("section", { className: "card outcome" }, h("h3", {}, "Answer"), this.#outcome),
      h("section", { className: "research" }, h("h3", {}, "Research"), this.steps, this.draft.reasoning),
    );
  }

  show(...content) {
    this.#outcome.replaceChildren(...content.filter(Boolean));
  }

  // The words of the turn under way, until its step replaces them.
  addWords({ kind, text }) {
    if (kind === "reset") Object.values(this.draft).forEach((element) => element.replaceChildren());
    else this.draft[kind].append(text);
  }

  addStep({ thought, action, searched, pages, note }) {
    this.addWords({ kind: "reset" });
    const thumbnails = pages.map((page) => [page, thumbnail(page, 320)]);
    this.#thumbnails.push(...thumbnails);
    const deed = searched ? ["Searched ", h("q", {}, action.argument)] : (VERBS[action?.name] ?? action?.name);
    const step = h(
      "li",
      {},
      thought && h("p", { className: "thought" }, thought),
      h("p", { className: "action" }, deed ?? "Was sent back"),
      pages.length > 0 && h("div", { className: "pages" }, thumbnails.map(([, element]) => element)),
      note && !pages.length && h("p", { className: "muted" }, note),
    );
    this.steps.append(step);
  }

  conclude(answer) {
    const { citations, usage } = answer;
    for (const [page, element] of this.#thumbnails) {
      element.classList.toggle("cited", citations.some((cited) => cited.doc === page.doc && cited.page === page.page));
    }
    const searches = count(answer.steps.filter((step) => step.searched).length, "search", "searches");
    const cost = `${searches} · ${count(usage.input_tokens + usage.output_tokens, "token")} · ${answer.seconds.toFixed(1)} s`;
    const answered = answer.status === "answered";
    const parts = answer.parts.map((part) => (typeof part === "string" ? part : citation(citations[part], part + 1)));
    const sources = citations.map((page, index) => thumbnail(page, 480, { number: index + 1 }));
    this.show(
      !answered && h("p", { className: "notice" }, answer.error),
      parts.length > 0 && h("p", { className: "answer" }, parts),
      ...(answer.closest ?? []).map((page) => h("div", { className: "closest" }, thumbnail(page, 320), h("p", {}, page.text))),
      answered && !sources.length && h("p", { className: "notice" }, "The model cited no page for this."),
      sources.length > 0 && h("div", { className: "pages" }, sources),
      ...citations.map((page, index) => page.paper && h("p", { className: "muted" }, `[${index + 1}] ${page.paper}`)),
      h("footer", {}, h("span", { className: "muted" }, cost), answered && navigator.clipboard && copyButton(answer)),
    );
  }
}

function citation(page, number) {
  const title = `${page.doc}, page ${page.page}`;
  const ariaLabel = `Source ${number}: ${title}`;
  return h("button", { className: "citation", title, ariaLabel, onclick: () => openViewer(page) }, `${number}`);
}

function copyButton({ answer, citations }) {
  const text = [answer, ...citations.map((page) => `${page.doc}, p. ${page.page}`)].join("\n");
  const button = h("button", { onblur: () => (button.textContent = "Copy") }, "Copy");
  button.onclick = () => navigator.clipboard.writeText(text).then(() => (button.textContent = "Copied"));
  return button;
}
