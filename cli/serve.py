"""`unbraid serve`."""

from typing import TYPE_CHECKING

from ..service.settings import MEMORY_NOTICE, Access, Limits, PrivateStore, Reviewing, Serving, Settings, StoreSettings
from .flags import refuse_windows, with_flags

if TYPE_CHECKING:
    from ..service.supervisor.supervisor import Running

_PANELS = {
    "Server": [*Serving.model_fields],
    "Workers": ["model", "device", "cache_mb", "batch_size", "lease_seconds"],
    "Review": [*Reviewing.model_fields],
    "Access": [*Access.model_fields],
    "Limits": [*Limits.model_fields, "max_waiting"],
    "Storage": [*PrivateStore.model_fields, *StoreSettings.model_fields],
}


def _banner(running: "Running") -> None:
    rows = {
        "page": f"{running.url}/",
        "docs": f"{running.url}/docs",
        "model": running.model or "none here; start `unbraid worker` on the same Redis",
        "store": running.store or MEMORY_NOTICE,
        "access": running.access,
    } | ({"review": running.review} if running.review else {})
    lines = [f"  {name:<7}{value}" for name, value in rows.items()]
    print(f"unbraid is serving at {running.url}", *lines, "Press Ctrl-C to stop.", sep="\n", flush=True)


@with_flags(Settings, _PANELS)
def serve(settings: Settings) -> None:
    """Run the API, the workers and a private Redis.

    Every flag is also a variable: --max-text is UNBRAID_MAX_TEXT.
    """
    refuse_windows("serve")
    from ..service.supervisor.supervisor import supervise

    supervise(settings, _banner)
