"""Puts the application together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from starlette.middleware.cors import CORSMiddleware

from ..settings import Settings
from ..store.store import Store
from . import imports, problems, spec
from .access import Gate
from .direct import CallDirectly
from .metrics import Metrics, TimeRequests
from .origins import CheckOrigin, normalise_origin
from .paths import MatchRawPath
from .queries import IGNORED, NameIgnored
from .routes import changing, feeds, importing, operating, page, posting, questions, reading, retrieval

# Routes are tried in turn, so the busiest come first.
_ROUTERS = (
    posting.router,
    reading.router,
    retrieval.router,
    questions.router,
    changing.router,
    importing.router,
    feeds.router,
    operating.router,
)


def _methods_of(path: str) -> list[str]:
    routes = [route for router in _ROUTERS for route in router.routes if isinstance(route, APIRoute)]
    template = next((route.path for route in routes if route.path_regex.match(path)), None)
    return sorted({method for route in routes if route.path == template for method in route.methods or ()})


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    store = app.state.store
    tasks = [asyncio.create_task(store.compactor.run()), asyncio.create_task(store.retrieval.keep_up())]
    yield
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    await asyncio.gather(store.compactor.finish(), store.retrieval.finish())
    await store.close()


def _add_middleware(app: FastAPI, settings: Settings) -> None:
    """Innermost first."""
    app.add_middleware(CallDirectly, api=app)
    app.add_middleware(NameIgnored)
    app.add_middleware(MatchRawPath)
    if settings.allow_origin:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=list(map(normalise_origin, settings.allow_origin)),
            allow_methods=["*"],
            allow_headers=["Authorization", "Content-Type"],
            expose_headers=["Location", "Retry-After", IGNORED],
        )
    if not settings.api_key:
        app.add_middleware(CheckOrigin, settings=settings)
    app.add_middleware(TimeRequests, metrics=app.state.metrics)


def create_app(settings: Settings, shared: Path | None = None) -> FastAPI:
    """`shared` is a folder through which the API processes of one server count rate limits and metrics together."""
    app = FastAPIOffline(
        title="unbraid",
        version=version("unbraid"),
        description=spec.DESCRIPTION,
        redoc_url=None,
        static_url="/docs/assets",
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False},
        lifespan=_lifespan,
    )
    app.state.settings = settings
    app.state.store = Store(settings)
    app.state.gate = Gate(settings, shared)
    app.state.metrics = Metrics(shared, settings.review_metrics)
    app.state.uploads = imports.Uploads()
    app.state.methods_of = _methods_of
    for router in _ROUTERS:
        app.include_router(router)
    app.include_router(page.router, include_in_schema=False)
    problems.install(app)
    _add_middleware(app, settings)
    derive = app.openapi
    app.openapi = cache(lambda: spec.complete(derive(), settings))  # type: ignore[method-assign]
    return app
