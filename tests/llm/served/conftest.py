import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.body = json.loads(content or "null")
        self.server.requests.append(self)
        route = self.server.routes.get(self.path.partition("?")[0], (404, {"detail": "Not Found"}))
        if (reply := route(self) if callable(route) else route) is not None:
            self.reply(*reply if isinstance(reply, tuple) else (200, reply))

    do_GET = do_POST = answer  # noqa: N815

    def reply(self, status, content, headers=None):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(data)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        """Keep the output of tests clean."""


class Server(ThreadingHTTPServer):
    """A route is a reply, or a function from the request to one. With None it hangs up.

    A reply is JSON, or a status with JSON or bytes, and perhaps headers.
    """

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.routes, self.requests = {}, []

    def offer(self, *models, **fields):
        self.routes["/v1/models"] = {"data": [{"id": model, **fields} for model in models]}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("llmkg.llm.served.client.BACKOFF", 0.01)
    with Server() as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        running.shutdown()
