"""Keeps the page to those who may see it, and out of the reach of other sites' pages."""

import hashlib
import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """Without a `token`, only a loopback name is answered, which defeats DNS rebinding.

    The browser is told to load nothing from elsewhere, but for images from `tile_origin`.
    """

    def __init__(self, app: ASGIApp, token: str | None, tile_origin: str = "") -> None:
        self.app, self._pass = app, token and _digest(token)
        self._headers = {
            "content-security-policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data:; "
            f"img-src 'self' data: {tile_origin}; frame-ancestors 'none'; form-action 'none'",
            "referrer-policy": "strict-origin",
            "x-content-type-options": "nosniff",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        answer = None if scope["type"] == "lifespan" else self._intercept(HTTPConnection(scope))
        if answer and scope["type"] == "websocket":
            answer = WebSocketClose()
        await (answer or self.app)(scope, receive, send_with_headers)

    def _intercept(self, request: HTTPConnection) -> Response | None:
        headers = request.headers
        host = headers.get("host", "")
        own_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        own_site = headers.get("sec-fetch-site") not in ("cross-site", "same-site")
        if not own_origin or not (own_site or headers.get("sec-fetch-dest") == "document"):
            return PlainTextResponse("Other sites may not use this page.", 403)
        if not self._pass:
            return None if is_loopback(_name(host)) else PlainTextResponse("This name needs a token.", 403)
        cookie = f"roadpulse-{_digest(host)[:8]}"  # a browser shares cookies between ports
        if hmac.compare_digest(_digest(request.query_params.get("token", "")), self._pass):
            welcome = RedirectResponse("/", 303)
            welcome.set_cookie(cookie, self._pass, httponly=True, samesite="lax")
            return welcome
        if hmac.compare_digest(request.cookies.get(cookie, "").encode(), self._pass.encode()):
            return None
        return PlainTextResponse("Add ?token= and the dashboard's token to the address.", 401)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
