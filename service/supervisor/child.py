"""A supervised API, worker or reviewer. Its standard input is a socket, on which it gets its settings and reports."""

import gc
import json
import os
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from ...schema import UnbraidError
from .. import logs
from ..settings import Settings


def _die_with_parent(line: socket.socket) -> None:
    """The socket closes however the supervisor ends. An orphan would hold the port; a sudden exit loses nothing."""
    try:
        line.recv(1)
    finally:
        os._exit(1)


def _run_api(settings: Settings, ready: Callable[[str], None]) -> None:
    from ..api.server import ApiServer

    with ExitStack() as stack:
        model = ""
        if settings.in_process and settings.workers:
            from ...models import Engine
            from ..worker import WorkerThread

            engine = Engine.load(settings.model, settings.device)
            stack.enter_context(WorkerThread(settings, engine))
            model = f"{engine.label} on {engine.device}"
        shared = Path(os.environ["PROMETHEUS_MULTIPROC_DIR"]) if settings.api_count > 1 else None
        server = ApiServer(settings, lambda: ready(model), shared)
        # Full collections would otherwise walk every imported module, in the middle of some request.
        gc.freeze()
        # A batch makes thousands of short-lived objects, and few cycles.
        gc.set_threshold(20_000, 20, 20)
        server.run([socket.socket(fileno=int(sys.argv[2]))])


def _run_worker(settings: Settings, ready: Callable[[str], None]) -> None:
    from ...models import Engine
    from ..worker import run_worker

    engine = Engine.load(settings.model, settings.device)
    ready(f"{engine.label} on {engine.device}")
    run_worker(settings, engine)


def _run_review(settings: Settings, ready: Callable[[str], None]) -> None:
    from .reviewing import run_reviewer

    run_reviewer(settings, sys.argv[2], ready)


def main() -> None:
    line = socket.socket(fileno=os.dup(0))

    def report(**fields: str) -> None:
        line.sendall(json.dumps(fields).encode() + b"\n")

    with line.makefile("rb") as reader:
        settings = Settings(**json.loads(reader.readline() or sys.exit(1)))
    threading.Thread(target=_die_with_parent, args=[line], daemon=True).start()
    logs.configure(settings.log_level)
    try:
        run = {"api": _run_api, "worker": _run_worker, "review": _run_review}[sys.argv[1]]
        run(settings, lambda model: report(model=model))
    except (UnbraidError, OSError) as error:
        report(error=str(error))
        sys.exit(1)


if __name__ == "__main__":
    main()
