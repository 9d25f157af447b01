"""A stand-in for an OpenAI-compatible endpoint, which misbehaves as it is told to."""

import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files

LINE = re.compile(r"(\d+)(?:>\S+)?(?: \+\d+[mhd])? ([^:]*): (.*)")
ROOM = files("unbraid.review.llm").joinpath("room.txt").read_text("utf-8")


def asked(prompt):
    ranges = re.findall(r"(\d+)(?:-(\d+))?", prompt.rpartition("Write ")[2])
    return [number for first, last in ranges for number in range(int(first), int(last or first) + 1)]


def texts(prompt):
    return {int(found[1]): found[3] for found in map(LINE.fullmatch, prompt.splitlines()) if found}


def by_topic(prompt):
    """Links each line to the last with the same first word. "help" asks, "use" answers, and it knows the room."""
    if "marta: morning all" in prompt:
        return re.sub(r"(?m)^(\d+>\d+) .*", r"\1", ROOM)
    lines = texts(prompt)
    topics = {number: text.partition(" ")[0] for number, text in lines.items()}
    earlier = {line: [other for other in topics if other < line and topics[other] == topics[line]] for line in topics}
    written = [f"{line}>{max(earlier[line], default=line)}" for line in asked(prompt)] + ["REQUESTS"]
    for line in (line for line, text in lines.items() if " help" in text):
        answers = " ".join(str(other) for other in lines if line in earlier[other] and " use" in lines[other])
        written.append(f"{line} {'answered' if answers else 'ignored'} {answers} | {lines[line].partition('help')[2]}")
    return "\n".join(written)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.asked = request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append({"path": self.path, "key": self.headers["authorization"], **request})
        behave = self.server.script.pop(0) if self.server.script else self.server.usually
        with suppress(ConnectionError):
            behave(self, request["messages"][-1]["content"])

    def reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def says(answer, finish="stop", usage=None, **message):
    def behave(handler, prompt):
        choice = {"message": {"content": answer(prompt) if callable(answer) else answer} | message}
        body = {"choices": [choice | {"finish_reason": finish}], "usage": usage or {"total_tokens": 900}}
        handler.reply(200, json.dumps(body))

    return behave


def fails(status, body="", **headers):
    return lambda handler, _: handler.reply(status, body, **headers)


def hangs(handler, _):
    handler.server.closing.wait()


def hangs_up(handler, _):
    pass


def dribbles(handler, _):
    handler.reply(200, "")
    while not handler.server.closing.wait(0.02):
        handler.wfile.write(b" ")


class Endpoint(ThreadingHTTPServer):
    """It behaves as its `script` says, one entry a request, and after that as it `usually` does."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.script, self.usually = [], [], says(by_topic)
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
