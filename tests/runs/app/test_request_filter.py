"""Every connection is to the server that the fixture starts on loopback. Only the headers name other hosts."""

from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from browser import start_server

KERNEL_PATH = "/jupyter/api/kernels/1/channels?session_id=1"
WEBSOCKET_HEADERS = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
    "Cookie": "solara-session-id=1",
}
TIMEOUT_SECONDS = 120


@pytest.fixture(scope="module")
def port():
    with start_server() as address:
        yield urlsplit(address).port


def request_status(port, path, headers, method="GET"):
    with closing(HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECONDS)) as connection:
        connection.request(method, path, headers={name: value.format(port=port) for name, value in headers.items()})
        return connection.getresponse().status


@pytest.mark.parametrize("host", ["127.0.0.1:{port}", "localhost:{port}", "localhost:9000"])
def test_loopback_host_gets_page_and_websocket(port, host):
    assert request_status(port, "/", {"Host": host}) == HTTPStatus.OK
    headers = WEBSOCKET_HEADERS | {"Host": host, "Origin": f"http://{host}"}
    assert request_status(port, KERNEL_PATH, headers) == HTTPStatus.SWITCHING_PROTOCOLS


@pytest.mark.parametrize("host", ["site.example", "site.example:{port}", "localhost.site.example"])
def test_foreign_host_is_refused(port, host):
    assert request_status(port, "/", {"Host": host}) == HTTPStatus.BAD_REQUEST
    headers = WEBSOCKET_HEADERS | {"Host": host, "Origin": f"http://{host}"}
    assert request_status(port, KERNEL_PATH, headers) == HTTPStatus.BAD_REQUEST


@pytest.mark.parametrize("origin", ["http://site.example", "http://127.0.0.1:1", "http://127.0.0.1:{port}0", "null"])
def test_foreign_origin_is_refused(port, origin):
    assert request_status(port, KERNEL_PATH, WEBSOCKET_HEADERS | {"Origin": origin}) == HTTPStatus.FORBIDDEN
    assert request_status(port, "/_solara/api/close/1", {"Origin": origin}, "POST") == HTTPStatus.FORBIDDEN
