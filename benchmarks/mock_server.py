"""A chat-completions server on loopback, for the benchmarks and the tests.

As a script, it takes a latency in seconds, prints its address, and serves until its standard input ends.
"""

import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def build_completion(content, finish_reason="stop", **message_fields):
    """Return the status, the body and the headers of a response whose reply is `content`."""
    message = {"role": "assistant", "content": content, **message_fields}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return 200, {"id": "1", "object": "chat.completion", "created": 0, "model": "mock", "choices": [choice]}, {}


def build_error(status, message="Failed.", code=None):
    """Return the status, the body and the headers of an error, after which a client may retry at once."""
    return status, {"error": {"message": message, "code": code}}, {"retry-after-ms": "1"}


def append_seed(body):
    """Reply to the request `body` with its prompt and its seed, so that a text shows all of its ancestors."""
    return build_completion(f"{body['messages'][-1]['content']} {body['seed']}")


class MockServer(ThreadingHTTPServer):
    """Answers each request with `build_response(body)` after `latency` seconds, within its `with` block."""

    request_queue_size = 256

    def __init__(self, build_response=append_seed, latency=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.build_response = build_response
        self.latency = latency
        self.base_url = f"http://127.0.0.1:{self.server_port}/v1"
        self.bodies = []
        self.headers = []
        self.lock = threading.Lock()
        self.active_count = 0
        self.max_active_count = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception_details):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 2  # ends the threads of idle connections

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.bodies.append(body)
            server.headers.append(self.headers)
            server.active_count += 1
            server.max_active_count = max(server.max_active_count, server.active_count)
        time.sleep(server.latency)
        status, document, headers = server.build_response(body)
        with server.lock:
            server.active_count -= 1
        content = json.dumps(document).encode()
        try:
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)
        except ConnectionError:  # the client timed out, or was killed
            self.close_connection = True

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    with MockServer(latency=float(sys.argv[1])) as mock_server:
        print(mock_server.base_url, flush=True)
        sys.stdin.read()
