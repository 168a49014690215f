"""What the simulated services share: an HTTP server on a free port of this machine."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

HOST = "127.0.0.1"
SHUTDOWN_POLL_S = 0.02  # the default would add half a second to every test


def url_at(port: int) -> str:
    return f"http://{HOST}:{port}"


class LoopbackServer:
    """It serves for the length of a `with` block, on `port` if one is given and it is free."""

    def __init__(self, handler: type[BaseHTTPRequestHandler], port: int = 0) -> None:
        try:
            self._server = ThreadingHTTPServer((HOST, port), handler)
        except OSError:
            self._server = ThreadingHTTPServer((HOST, 0), handler)
        self.port = self._server.server_port
        self.url = url_at(self.port)

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[SHUTDOWN_POLL_S], daemon=True).start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._server.shutdown()
        self._server.server_close()
