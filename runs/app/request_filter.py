"""Refusal of the requests that another site's page can make a browser send to the app.

Listening on loopback does not prevent them. A site can resolve its own name to 127.0.0.1, which the header `Host`
reveals, and any page can open a websocket to any address, which the header `Origin` reveals.
"""

from starlette.datastructures import Headers
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.status import HTTP_403_FORBIDDEN
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

__all__ = ["refuse_foreign_requests"]

#: Any port is accepted, so that the app works through an SSH tunnel.
LOOPBACK_HOSTS = ("127.0.0.1", "localhost")


def refuse_foreign_requests(app: ASGIApp) -> ASGIApp:
    """Wrap `app` so that it serves only requests for a loopback host that come from no other origin."""
    return TrustedHostMiddleware(_SameOriginMiddleware(app), LOOPBACK_HOSTS, www_redirect=False)


class _SameOriginMiddleware:
    """Refuses a request whose `Origin` is not its `Host`. Starlette's `CORSMiddleware` does not check websockets."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _is_same_origin(Headers(scope=scope)):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)  # before the handshake, the server answers this with 403
        else:
            await PlainTextResponse("Invalid origin header", HTTP_403_FORBIDDEN)(scope, receive, send)


def _is_same_origin(headers: Headers) -> bool:
    """A browser sends `Origin` with every websocket, so a request without it is not from another site's websocket."""
    return headers.get("origin") in (None, f"http://{headers['host']}")
