const LISTED = 200;
const choice = document.getElementById("choice");
const files = new Map();
const waiting = new Map();

// Each data file is a script that calls this.
function arrived(name, value) {
  waiting.get(name)(value);
}

function load(name) {
  if (!files.has(name)) {
    files.set(name, new Promise((resolve, reject) => {
      waiting.set(name, resolve);
      document.head.append(element("script", { src: `${choice.dataset.folder}/${name}.js`, onerror: reject }));
    }));
  }
  return files.get(name);
}

// Children are nodes or plain text, never markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

async function list() {
  const more = document.getElementById("more");
  const run = choice.run.value;
  const rows = await load(`run-${run}`).catch(() => null);
  if (run !== choice.run.value) return;
  if (!rows) return more.replaceChildren(`Episodes are in the folder ${choice.dataset.folder}, which must stay beside this page.`);
  const words = choice.words.value.toLowerCase();
  const found = [...rows.entries()].filter(([, row]) =>
    ["", row[3]].includes(choice.mark.value) && row.slice(0, 3).join("\n").toLowerCase().includes(words));
  document.getElementById("list").replaceChildren(...found.slice(0, LISTED).map(([number, row]) =>
    element("tr", { onclick: () => show(run, number, row) },
      element("td", { className: "muted" }, row[0]),
      element("td", {}, element("button", {}, row[1])),
      element("td", {}, row[2].slice(0, 200)),
      element("td", { className: row[3] }, row[3]))));
  more.textContent = found.length > LISTED ? `${LISTED} of ${found.length}; filter to see the others.` : `${found.length} episodes.`;
}

async function show(run, number, [id, question, answer, mark]) {
  const size = Number(choice.dataset.shard);
  const episode = (await load(`run-${run}-${Math.floor(number / size)}`))[number % size];
  const facts = { Answer: answer, Gold: episode.gold, Evidence: episode.evidence, Ending: episode.status };
  document.getElementById("detail").replaceChildren(...[
    element("p", { className: mark }, `${id}: ${mark}`),
    element("h3", {}, question),
    episode.image && element("img", { src: `data:image/png;base64,${episode.image}`, alt: "The question's picture" }),
    ...Object.entries(facts).map(([name, text]) => text && element("p", {}, element("b", {}, `${name}: `), text)),
    ...episode.steps.map((step) => element("section", {},
      element("h3", {}, step.action),
      step.thought && element("p", { className: "thought" }, step.thought),
      step.note && element("p", { className: "muted" }, step.note),
      element("div", { className: "views" }, ...step.views.map(figure)))),
  ].filter(Boolean));
  document.getElementById("episode").showModal();
}

function figure(view) {
  const place = `${view.doc}, page ${view.page}`;
  const box = view.box && element("span", { className: "box" });
  if (box) {
    const [left, top, right, bottom] = view.box.map((share) => 100 * share);
    box.style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
  }
  const content = view.text ? "Open the page" : element("img", { src: view.file, alt: place, loading: "lazy" });
  return element("figure", { className: view.gold ? "gold" : "" },
    element("figcaption", {}, `${view.id ?? ""} ${place}${view.gold ? " (gold)" : ""}`),
    view.text && element("blockquote", {}, view.text),
    view.file
      ? element("a", { href: view.file, target: "_blank" }, content, box)
      : element("p", { className: "muted" }, "This page was not copied, or the corpus no longer has it."));
}

choice.oninput = list;
choice.onsubmit = (event) => event.preventDefault();
list();
