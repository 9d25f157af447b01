"""Calls a route's function without FastAPI's router, where the router would have nothing to do for it.

Routing and solving dependencies would add a tenth to all that a single post costs. Which routes qualify is read from
the application itself, so a route that gains a dependency or a parameter, at any level, goes through the router again.
"""

from inspect import signature

from fastapi import FastAPI
from fastapi.routing import APIRoute, RouteContext, iter_route_contexts
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from . import problems
from .calls import Json


def _needs_no_router(route: RouteContext) -> bool:
    """It takes the request alone, makes its own response, and nothing is to run before it."""
    if not isinstance(route.original_route, APIRoute) or route.dependant.dependencies:
        return False
    shape = signature(route.original_route.endpoint)
    return [each.annotation for each in shape.parameters.values()] == [Request] and shape.return_annotation is Json


class CallDirectly:
    """The innermost middleware, so that all others apply."""

    def __init__(self, app: ASGIApp, api: FastAPI) -> None:
        self.app = app
        routes = filter(_needs_no_router, iter_route_contexts(api.routes))
        self._routes = [(route.methods or (), route.path_regex, route.original_route) for route in routes]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for methods, pattern, route in self._routes:
            if scope.get("method") in methods and (found := pattern.match(scope["path"])):
                endpoint = route.endpoint  # type: ignore[attr-defined]
                scope.update(route=route, endpoint=endpoint, path_params=found.groupdict())
                request = Request(scope, receive)
                try:
                    response = await endpoint(request)
                except problems.EXPECTED as error:
                    response = await problems.answer(request, error)
                await response(scope, receive, send)
                return
        await self.app(scope, receive, send)
