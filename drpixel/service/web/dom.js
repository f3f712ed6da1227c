// Builds elements. A string becomes a text node and never markup, whoever wrote it.

export function h(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const count = (number, one, many = `${one}s`) => `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

export const waiting = (text) => h("p", { className: "waiting", role: "status" }, text);

export function empty(title, ...words) {
  const icon = h("img", { src: "/static/icon.svg", alt: "" });
  return h("div", { className: "empty" }, icon, h("h2", {}, title), h("p", {}, ...words));
}

export function noDocuments() {
  return empty("No documents yet", "Run ", h("code", {}, "drpixel ingest FOLDER"), ". Pages appear here as they arrive.");
}

export function failure(message, retry) {
  const again = h("button", { onclick: retry }, "Try again");
  return h("div", { className: "notice error", role: "alert" }, h("span", {}, message), again);
}

// Returns a function that fills `place` with what `load` resolves to. Only its latest call counts.
export function loader(place, text) {
  let latest;
  return async function fill(load) {
    latest?.abort();
    const { signal } = (latest = new AbortController());
    const slow = setTimeout(() => signal.aborted || place.replaceChildren(waiting(text)), 200);
    let content;
    try {
      content = await load(signal);
    } catch (error) {
      content = failure(error.message, () => fill(load));
    }
    clearTimeout(slow);
    if (!signal.aborted) place.replaceChildren(...[content].flat().filter(Boolean));
  };
}
