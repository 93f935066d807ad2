"""Who may talk to Studio, and what the browser may do with its answers."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, so that it can be forwarded. Another name may be a site that resolves to this machine.
_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_PAGE = re.compile(r"/([a-z]+\.(css|js|svg))?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def guarded(app: ASGIApp, token: str) -> ASGIApp:
    """The app, behind a token. Only the page's own files, which hold no data, need none."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (_refusal(scope, token) or app)(scope, receive, send_with_headers)

    return guard


def _refusal(scope: Scope, token: str) -> Response | None:
    headers = Headers(scope=scope)
    help = "open the address that `chit studio` printed; each start makes a new one"
    if not _LOCAL_HOST.fullmatch(headers.get("host", "")):
        return JSONResponse({"message": "Studio answers only to localhost", "help": help}, 403)
    if headers.get("origin") not in (None, f"http://{headers['host']}"):
        return JSONResponse({"message": "Studio answers only its own page", "help": help}, 403)
    given = headers.get("authorization", "").encode()
    if _PAGE.fullmatch(scope["path"]) or secrets.compare_digest(given, f"Bearer {token}".encode()):
        return None
    return JSONResponse({"message": "this page lacks Studio's token", "help": help}, 401)
