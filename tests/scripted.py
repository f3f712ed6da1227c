"""Stand-ins for when a test needs a particular turn: a chat model, an endpoint and a retriever."""

import base64
import io
import json
import re
import select
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image, ImageDraw

from drpixel.agent.tags import read_turn
from drpixel.config.chat import ChatSettings
from drpixel.documents.page import Block, Page
from drpixel.errors import NotFound
from drpixel.models.chat import Message, Reply, Usage
from drpixel.models.chat.messages import PLAIN
from drpixel.retrieval.hits import EVERYTHING, Hit


def call(tool, argument, thought="I need to look."):
    return f'<think>{thought}</think><call_tool name="{tool}">{argument}</call_tool>'


def search(query, thought="I need to look."):
    return call("search_page", query, thought)


def answer(text, thought="That settles it."):
    return f"<think>{thought}</think><answer>{text}</answer>"


def by_turn(*turns):
    """A script that keeps no state, for many episodes at once. Its last turn repeats."""
    return lambda messages: turns[min(sum(m.role == "assistant" for m in messages), len(turns) - 1)]


def _player(script):
    """A script is a list of turns, played in order, or a function from the messages to a turn."""
    if callable(script):
        return script
    turns = iter(script)
    return lambda messages: next(turns)


def _usage(messages, text):
    return Usage(sum(len(m.text) // 4 + 100 * len(m.images) for m in messages), len(text) // 4)


class ScriptedChat:
    """A turn is a text, a Reply, or an exception to raise."""

    def __init__(self, script, model="scripted"):
        self.settings = ChatSettings(model=model)
        self.requests = []
        self.decodings = []
        self._play = _player(script)

    def reply(self, messages, decoding=PLAIN):
        self.requests.append(list(messages))
        self.decodings.append(decoding)
        turn = self._play(messages)
        if isinstance(turn, Exception):
            raise turn
        return turn if isinstance(turn, Reply) else Reply(turn, _usage(messages, turn))


@dataclass
class Refusal:
    status: int
    message: str = "refused"
    headers: dict = field(default_factory=dict)
    body: object = None  # in place of OpenAI's form around the message


@dataclass
class Stream:
    """Each chunk is a delta, a whole chunk, a line, or a function that is called at that point with the handler."""

    chunks: list
    finish_reason: str | None = "stop"


def function(name, id="call", /, **arguments):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


class ScriptedEndpoint(ThreadingHTTPServer):
    """An OpenAI-compatible server on loopback: `with ScriptedEndpoint(script) as endpoint: endpoint.url`.

    A turn is a text (cut at a stop string, as real servers do), the fields of a message, a Refusal, a
    Stream, or the bytes of a whole body. Where a request offers tools, the tags of a text become a function call.
    `requests` and `headers` keep what was received, unless `record` is off.
    """

    request_queue_size = 1024

    def __init__(self, script, record=True, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.play = _player(script)
        self.record = record
        self.requests = []
        self.headers = []

    def settings(self, **changes):
        return ChatSettings(**{"model": "scripted", "base_url": self.url} | changes)

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):  # a client may leave
            super().handle_error(request, address)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.record:
            self.server.requests.append(body)
            self.server.headers.append(self.headers)
        messages = [_message(message) for message in body["messages"]]
        messages[0].fields.update(
            {"tools": [tool["function"]["name"] for tool in body["tools"]]} if "tools" in body else {}
        )
        turn = self.server.play(messages)
        if isinstance(turn, Refusal):
            return self._send(
                turn.status, json.dumps(turn.body or {"error": {"message": turn.message}}).encode(), turn.headers
            )
        if isinstance(turn, bytes):
            return self._send(200, turn, {})
        if isinstance(turn, str):
            for stop in body.get("stop") or ():
                turn = turn.partition(stop)[0]
            turn = _as_function_call(turn) if "tools" in body else {"content": turn}
        if isinstance(turn, Stream):
            return self._stream(turn)
        usage = _usage(messages, turn.get("content") or "")
        if body.get("stream"):
            counts = {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens}
            return self._stream(Stream([turn, {"choices": [], "usage": counts}]))
        completion = {
            "id": "scripted",
            "object": "chat.completion",
            "created": 0,
            "model": body["model"],
            "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant"} | turn}],
            "usage": {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens},
        }
        return self._send(200, json.dumps(completion).encode(), {})

    def _stream(self, stream):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        ending = [{"choices": [{"index": 0, "delta": {}, "finish_reason": stream.finish_reason}]}, "data: [DONE]"]
        for chunk in [*stream.chunks, *(ending if stream.finish_reason else ())]:
            if callable(chunk):
                chunk(self)
                continue
            if isinstance(chunk, dict):
                whole = chunk if chunk.keys() & {"choices", "error"} else {"choices": [{"index": 0, "delta": chunk}]}
                chunk = f"data: {json.dumps(whole)}"
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data := f"{chunk}\n\n".encode()), data))
        self.wfile.write(b"0\r\n\r\n")

    def client_left(self, seconds):
        """Whether the client closes its connection within so many seconds."""
        return bool(select.select([self.connection], [], [], seconds)[0])

    def _send(self, status, body, headers):
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json", "Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def _as_function_call(text):
    thought, action = read_turn(Reply(text))
    if action is None:
        return {"content": text}
    if action.name == "answer":
        return {"reasoning_content": thought, "content": action.argument}
    return {"reasoning_content": thought, "tool_calls": [function(action.name, query=action.argument)]}


def _message(message):
    content = message["content"] or ""
    parts = [{"text": content}] if isinstance(content, str) else content
    return Message(
        message["role"],
        tuple(
            part["text"] if "text" in part else base64.b64decode(part["image_url"]["url"].partition(",")[2])
            for part in parts
        ),
    )


def png(text="", size=(128, 160), colour="white"):
    image = Image.new("RGB", size, colour)
    ImageDraw.Draw(image).text((4, 4), text, fill="black")
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


class Shelf:
    """A retriever over `{doc: [page texts]}` that ranks by shared words."""

    def __init__(self, documents, size=(128, 160)):
        self.pages = {
            (doc, number): Page(
                doc,
                f"/shelf/{doc}.pdf",
                number,
                png(f"{doc} {number}\n{text}", size),
                (Block(text, (0.1, 0.1, 0.9, 0.3)),),
                content=f"hash-of-{doc}",
            )
            for doc, texts in documents.items()
            for number, text in enumerate(texts, 1)
        }

    def search(self, query, k, *, image=None, within=EVERYTHING):
        words = set(re.findall(r"\w+", query.lower()))
        hits = [
            Hit(page.doc, page.source, page.page, len(words & set(re.findall(r"\w+", page.text.lower()))))
            for page in self.pages.values()
            if not within.docs or page.doc in within.docs
        ]
        return sorted((hit for hit in hits if hit.score), key=lambda hit: -hit.score)[:k]

    def page(self, doc, page):
        if (doc, page) not in self.pages:
            raise NotFound(f"{doc} has no page {page}.")
        return self.pages[doc, page]

    def zoom(self, doc, page, box, max_pixels):
        return png(f"{doc} {page}\n{box}")
