"""Serves the page as one document. It holds no data, so it needs no key."""

import json
from functools import cache

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from ....web.page import ASSETS
from ....web.viewer.document import compose, embed

router = APIRouter(include_in_schema=False)


@router.api_route("/", methods=["GET", "HEAD"])
async def page() -> HTMLResponse:
    markup, headers = _render()
    return HTMLResponse(markup, headers=headers)


@cache
def _render() -> tuple[str, dict[str, str]]:
    controls = (ASSETS / "controls.html").read_text(encoding="utf-8")
    styles = sorted(ASSETS.glob("*.css"))
    document = compose("unbraid", ASSETS / "js" / "main.js", styles, controls, connect="'self'")
    demo = [json.loads(line) for line in (ASSETS / "demo.jsonl").read_text(encoding="utf-8").splitlines()]
    headers = {
        "Content-Security-Policy": f"{document.policy}; frame-ancestors 'none'",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-cache",
    }
    return document.head + embed(demo) + document.tail, headers
