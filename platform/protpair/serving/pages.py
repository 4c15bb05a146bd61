"""The web page and the API's own documentation. Neither loads anything from elsewhere."""

import mimetypes
from functools import partial
from pathlib import Path

import jinja2
from fastapi import FastAPI, Request, Response

ASSETS = Path(__file__).parent / "assets"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


async def _send(content: str, kind: str | None, request: Request) -> Response:
    return Response(content, headers=HEADERS, media_type=kind)


def add_pages(app: FastAPI) -> None:
    """To be called after the API's routes, which /docs describes."""
    files = {"/": "index.html", "/page.js": "page.js", "/page.css": "page.css"}
    for route, name in files.items():
        content = (ASSETS / name).read_text(encoding="utf-8")
        app.add_route(route, partial(_send, content, mimetypes.guess_type(name)[0]))
    template = jinja2.Template((ASSETS / "docs.html.jinja").read_text("utf-8"), autoescape=True)
    app.add_route("/docs", partial(_send, template.render(api=app.openapi()), "text/html"))
