"""Marks that run a test on each platform that has a feature."""

import pytest


def on(*platforms):
    return pytest.mark.parametrize("platform", platforms)


with_history = on("matrix", "slack", "discord")
with_replies = on("inspircd", "matrix", "slack", "discord")
on_irc = on("inspircd", "ngircd")
