"""Flags that several commands share, declared once as the fields of a dataclass."""

from collections.abc import Callable
from dataclasses import fields
from inspect import signature
from typing import Any


def with_group(group: type, name: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Makes a command of a function whose parameter `name` is a `group`, and whose others are its own flags."""

    def decorate(run: Callable[..., None]) -> Callable[..., None]:
        def command(*arguments: Any, **flags: Any) -> None:
            shared = {field.name: flags.pop(field.name) for field in fields(group) if field.name in flags}
            run(*arguments, **flags, **{name: group(**shared)})

        own = [each for each in signature(run).parameters.values() if each.name != name]
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *signature(group).parameters.values())]
        command.__dict__["__signature__"] = signature(run).replace(parameters=parameters)
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        command.__doc__ = run.__doc__
        return command

    return decorate
