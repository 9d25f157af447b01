"""What Discord's roles and overwrites let the bot do, and let people read."""

from contextlib import suppress

import discord
from discord.abc import GuildChannel

from ..adapter import PlatformRefusal


def check(channel: GuildChannel | discord.Thread, *permissions: str) -> None:
    held = channel.permissions_for(channel.guild.me)
    if missing := [name.replace("_", " ").title() for name in permissions if not getattr(held, name)]:
        raise PlatformRefusal(f"the bot lacks the permission {' and '.join(missing)} in #{channel.name}")


def reads(held: discord.Permissions) -> bool:
    return held.view_channel and held.read_message_history


async def readable_by_all(channel: GuildChannel, audience: GuildChannel) -> bool:
    """Whether whoever sees `audience` reads `channel`. Members cannot be listed, so one may have any mix of roles."""
    guild = channel.guild
    if audience.guild != guild or (getattr(channel, "nsfw", False) and not getattr(audience, "nsfw", False)):
        return False
    let_in = [role for role in guild.roles if role != guild.self_role and audience.permissions_for(role).view_channel]
    if any(not reads(channel.permissions_for(role)) or _shut_out(role, channel, audience) for role in let_in):
        return False
    for named in {each.id for each in (*channel.overwrites, *audience.overwrites) if not guild.get_role(each.id)}:
        with suppress(discord.NotFound):  # they have left
            member = await guild.fetch_member(named)
            if audience.permissions_for(member).view_channel and not reads(channel.permissions_for(member)):
                return False
    return True


def _shut_out(role: discord.Role, channel: GuildChannel, audience: GuildChannel) -> bool:
    """Whether a second role could take `channel` from this one's holder, and leave them `audience`."""

    def overwrite(place: GuildChannel, target: discord.Role, permission: str) -> bool | None:
        """Between roles an allow beats a deny. The overwrite of @everyone comes first, and beats neither."""
        return None if target.is_default() else getattr(place.overwrites_for(target), permission)

    return not role.permissions.administrator and any(
        overwrite(channel, other, permission) is False
        and not overwrite(channel, role, permission)
        and (overwrite(audience, role, "view_channel") or overwrite(audience, other, "view_channel") is not False)
        for other in channel.changed_roles
        for permission in ("view_channel", "read_message_history")
    )
