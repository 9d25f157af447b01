"""`unbraid bot irc|matrix|slack|discord`. A platform's library is imported only when its bot runs."""

import os
from collections.abc import Callable
from datetime import timedelta
from inspect import signature
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from ..bots.settings import BRIDGE_PATTERN, BotSettings, parse_since, secret
from ..schema import UnbraidError
from .review import EndpointFlags

if TYPE_CHECKING:
    from ..bots.adapter import Adapter

bot = typer.Typer()

Helpers = Annotated[str | None, Option(metavar="ROOM", help="Tell this room of questions that have waited.")]


@bot.callback(invoke_without_command=True)
def _choose(context: typer.Context) -> None:
    """Put a bot in a chat, in front of a running service."""
    if context.invoked_subcommand is None:
        raise UnbraidError("name a platform: unbraid bot irc, matrix, slack or discord")


def _settings(
    url: Annotated[str | None, Option(help="The service. Default: UNBRAID_URL, else the local one.")] = None,
    prefix: Annotated[str | None, Option(help="Starts each channel's name in the service. Default: PLATFORM/.")] = None,
    backfill: Annotated[str | None, Option(metavar="SINCE", help="Load history first: 2019-01-31, or 7d.")] = None,
    notify_after: Annotated[
        int, Option(metavar="MINUTES", min=0, max=525_600, help="How long a question waits before --helpers hear.")
    ] = 30,
    hints: Annotated[bool, Option("--hints", help="Tell an asker privately where it was answered before.")] = False,
    trigger: Annotated[str, Option(help="What a command starts with. Empty: only when addressed by name.")] = "!",
    bridge: Annotated[
        list[str] | None, Option(metavar="USER", help="A relay that speaks for others. Repeatable.")
    ] = None,
    bridge_pattern: Annotated[
        str, Option(metavar="REGEX", help="A relayed line, with the groups author and text.", show_default=False)
    ] = BRIDGE_PATTERN,
    known_bot: Annotated[
        list[str] | None, Option(metavar="USER", help="A bot that the platform does not mark. Repeatable.")
    ] = None,
    queue_size: Annotated[int, Option(min=1, help="Messages kept for each room while the service is away.")] = 10_000,
    llm_url: Annotated[str | None, Option(metavar="URL", help="A language model's API, to check each hint.")] = None,
    llm_model: Annotated[str | None, Option(metavar="NAME", help="The model's name there.")] = None,
) -> BotSettings:
    endpoint = EndpointFlags(llm_url, llm_model)
    return BotSettings(
        url=url,
        prefix=prefix,
        backfill=None if backfill is None else parse_since(backfill),
        notify_after=timedelta(minutes=notify_after),
        hints=hints,
        pick=endpoint.checker().pick if hints and endpoint.names_endpoint else None,
        trigger=trigger,
        bridges=tuple(bridge or ()),
        bridge_pattern=bridge_pattern,
        known_bots=tuple(known_bot or ()),
        queue_size=queue_size,
    )


def _platform(*without: str) -> Callable[[Callable[..., "Adapter"]], None]:
    """Makes a subcommand of a function that builds an adapter, and adds the options that all bots share."""

    def register(build: Callable[..., "Adapter"]) -> None:
        own = signature(build).parameters
        shared = [option for name, option in signature(_settings).parameters.items() if name not in without]

        def command(**given: Any) -> None:
            from ..bots.bot import Bot
            from ..client.process import launch, require

            require(build.__name__)
            settings = _settings(**{name: value for name, value in given.items() if name not in own})
            launch(lambda stop: Bot(build(**{name: given[name] for name in own}), settings).run(stop))

        command.__signature__ = signature(command).replace(parameters=[*own.values(), *shared])  # type: ignore[attr-defined]
        command.__annotations__ = {}
        bot.command(build.__name__, help=build.__doc__)(command)

    return register


@_platform("backfill")
def irc(
    host: Annotated[str, Argument(help="The IRC server.")],
    channels: Annotated[list[str], Argument(help="Such as '#help', in quotes.")],
    port: Annotated[int | None, Option(min=1, max=65535, help="Default: 6697, or 6667 with --no-tls.")] = None,
    tls: Annotated[bool, Option(help="Encrypt, and check the server's certificate.")] = True,
    nick: Annotated[str, Option(help="The bot's nick.")] = "unbraid",
    account: Annotated[str | None, Option(help="Log in by SASL, with IRC_SASL_PASSWORD.")] = None,
    pace: Annotated[float, Option(min=0, max=60, help="Seconds between lines, after a burst of four.")] = 2,
    public_log: Annotated[
        list[str] | None, Option(metavar="CHANNEL", help="Its log is public, so all of it may be quoted. Repeatable.")
    ] = None,
    helpers: Helpers = None,
) -> "Adapter":
    """An IRC bot. A server password goes in IRC_PASSWORD."""
    from ..bots.platforms.irc import Irc, IrcServer

    network = IrcServer(
        host=host,
        port=port or (6697 if tls else 6667),
        tls=tls,
        nick=nick,
        account=account,
        sasl_password=secret("IRC_SASL_PASSWORD", "the password of --account") if account else None,
        password=secret("IRC_PASSWORD", "the server's password") if os.environ.get("IRC_PASSWORD") else None,
        pace=pace,
    )
    return Irc(network, channels, helpers, public_log or ())


@_platform()
def matrix(
    homeserver: Annotated[str, Argument(help="Such as https://matrix.example.org.")],
    rooms: Annotated[list[str], Argument(help="Such as '#help:example.org', in quotes.")],
    helpers: Helpers = None,
) -> "Adapter":
    """A Matrix bot. It needs MATRIX_ACCESS_TOKEN."""
    from ..bots.platforms.matrix import Matrix

    return Matrix(homeserver, secret("MATRIX_ACCESS_TOKEN", "the access token of the bot's account"), rooms, helpers)


@_platform()
def slack(
    channels: Annotated[list[str] | None, Argument(help="Names or ids. Default: all that it is invited to.")] = None,
    api_url: Annotated[str, Option(help="Slack's Web API.")] = "https://slack.com/api/",
    helpers: Helpers = None,
) -> "Adapter":
    """A Slack bot. It needs SLACK_BOT_TOKEN and SLACK_APP_TOKEN."""
    from ..bots.platforms.slack import Slack, SlackApp

    workspace = SlackApp(
        api_url=api_url,
        bot_token=secret("SLACK_BOT_TOKEN", "the app's bot token (xoxb-...)"),
        app_token=secret("SLACK_APP_TOKEN", "an app-level token (xapp-...) with the scope connections:write"),
        user_token=secret("SLACK_USER_TOKEN", "a user token") if os.environ.get("SLACK_USER_TOKEN") else None,
    )
    return Slack(workspace, channels or (), helpers)


@_platform()
def discord(
    channels: Annotated[list[str] | None, Argument(help="Channel ids. Default: all that it can see.")] = None,
    helpers: Helpers = None,
) -> "Adapter":
    """A Discord bot. It needs DISCORD_TOKEN."""
    from ..bots.platforms.discord import Discord

    return Discord(secret("DISCORD_TOKEN", "the bot's token"), channels or (), helpers)
