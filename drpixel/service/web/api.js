// The server's API. Every failure is an Error whose message can be shown.

const UNREACHABLE = "The server cannot be reached. Check that it is still running.";

export async function request(path, options) {
  // Against the origin, since fetch refuses a URL that inherits the page's password.
  const response = await fetch(location.origin + path, options).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Error(body.error ?? `The server answered ${response.status}. Try again soon.`);
}

const get = async (path, query, signal) => (await request(`${path}?${new URLSearchParams(query)}`, { signal })).json();

export function post(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  return request(path, { method: "POST", headers, body: JSON.stringify(body), signal });
}

export const documents = (query, signal) => get("/api/documents", query, signal);
export const pageDetail = (doc, page, signal) => get("/api/page", { doc, page }, signal);
export const search = async (body, signal) => (await post("/api/search", body, signal)).json();

export function imageUrl({ doc, page, version }, more) {
  return `/api/image?${new URLSearchParams({ doc, page, version, ...more })}`;
}

// Yields each event of an episode, the answer last.
export async function* ask(body, signal) {
  const reader = (await post("/api/ask", body, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) throw new Error("The connection broke before the answer came.");
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data:"))) {
      const event = JSON.parse(line.slice(5));
      if (!event.event) throw new Error(event.error);
      yield event;
      if (event.event === "answer") return;
    }
  }
}
