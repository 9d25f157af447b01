"""Untangles group chat: every message gets a parent and a thread. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .client import AsyncClient, Client
    from .models import Disentangler
    from .offline.splitting import split
    from .schema import Message, StoredMessage, Thread, UnbraidError

__all__ = ["AsyncClient", "Client", "Disentangler", "Message", "StoredMessage", "Thread", "UnbraidError", "split"]

_HOMES = {"AsyncClient": ".client", "Client": ".client", "Disentangler": ".models", "split": ".offline.splitting"}


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, ".schema"), __name__), name)
