"""Health and metrics."""

from contextlib import suppress

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from ....schema import Status, WorkerStatus
from ...settings import MEMORY_NOTICE
from ...store.errors import StoreError, UnavailableError
from ..access import Gate, Grant
from ..calls import CallDep
from ..metrics import CONTENT_TYPE

router = APIRouter(tags=["Operating"])


def _grant_of(request: Request) -> Grant | None:
    gate: Gate = request.app.state.gate
    return gate.recognise(request)


def _details(request: Request, status: str) -> Status:
    in_memory = request.app.state.settings.in_memory
    return Status(
        status=status, version=request.app.version, trial=in_memory, notice=MEMORY_NOTICE if in_memory else None
    )


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", response_model_exclude_none=True)
async def get_health(request: Request) -> Status:
    """The API process is alive. It needs no key, and does not ask Redis."""
    return _details(request, "ok") if _grant_of(request) else Status(status="ok")


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz", response_model_exclude_none=True)
async def get_readiness(request: Request) -> Status:
    """Redis and a worker answer. It needs no key, but only one with no channel prefix is told about the hosts."""
    grant = _grant_of(request)
    try:
        health = await request.app.state.store.health()
        if not health.ready:
            raise UnavailableError("no worker has taken the work yet; wait, or start one", "worker_unavailable")
    except StoreError:
        if grant and grant.reaches_all:
            raise
        detail = "the service is not ready; send an API key with no channel prefix to learn why"
        raise UnavailableError(detail, "not_ready") from None
    if not grant:
        return Status(status="ready")
    status = _details(request, "ready")
    status.model = health.model
    if grant.reaches_all:
        status.workers = [WorkerStatus.model_validate(worker, from_attributes=True) for worker in health.workers]
        status.backlog = health.backlog
        if health.rewrite_refusal:
            status.notice = (
                "Deleted text is still in Redis's append-only file, as a rewrite was refused "
                f"({health.rewrite_refusal}). Let its user run BGREWRITEAOF on every server."
            )
    return status


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(call: CallDep) -> Response:
    """Prometheus metrics of this API process and of every worker. It needs a key with no channel prefix."""
    call.grant.check_channel("")
    health = None
    with suppress(StoreError):
        health = await call.store.health()
    return Response(call.request.app.state.metrics.render(health), media_type=CONTENT_TYPE)
