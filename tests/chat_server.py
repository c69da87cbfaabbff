"""A server on loopback that speaks OpenAI's chat API, with replies that a test scripts."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def facts_in(body):
    """The table that a request asks about, which ends its last message."""
    return dict(line.split(": ", 1) for line in body["messages"][-1]["content"].split("\n\n")[-1].splitlines())


def is_a_correction(body):
    return "Your last description" in body["messages"][-1]["content"]


def plainly(body):
    name, *values = facts_in(body).values()
    return f"{name} is {' and '.join(values)}."


def completion(content, finish="stop", **message):
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": content, **message}}
    return 200, {"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice]}, {}


def error(status, message, **headers):
    return status, {"error": {"message": message, "type": "invalid_request_error"}}, headers


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append({"body": body, "headers": dict(self.headers), "time": time.monotonic()})
        answer = self.server.script(body)
        status, content, headers = completion(answer) if isinstance(answer, str) else answer
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def chat_server(script=plainly):
    """`script` takes a request's body, and gives a text, a `completion` or an `error`."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.script, server.seen, server.url = script, [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
