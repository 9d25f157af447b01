"""`unbraid hook`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..schema import TimeError, UnbraidError, parse_span


def hook(
    receiver: Annotated[str, Argument(metavar="URL", help="Where to post. UNBRAID_HOOK_SECRET signs each delivery.")],
    quiet_after: Annotated[str, Option(metavar="SPAN", help="How long a thread must be silent: 90s, 15m, 2h.")] = "15m",
    url: Annotated[str | None, Option(help="The service. Default: UNBRAID_URL, else the local one.")] = None,
    prefix: Annotated[str, Option(help="Only the channels whose names start so.", show_default=False)] = "",
    state: Annotated[
        Path | None, Option(metavar="FILE", help="Where the cursor is kept. Default: in ~/.local/state/unbraid.")
    ] = None,
) -> None:
    """Post each thread that has gone quiet to a URL, whole."""
    from ..agents.hook import Hook
    from ..client.process import launch

    try:
        quiet = parse_span(quiet_after)
    except TimeError as error:
        raise UnbraidError(f"--quiet-after: {error}") from None
    launch(lambda stop: Hook(receiver, quiet_after=quiet, url=url, prefix=prefix, state=state).run(stop))
