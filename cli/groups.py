"""Options that several commands declare once, as the parameters of a function."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

Command = Callable[..., Any]


def option_groups(*builders: Command) -> Callable[[Command], Command]:
    """Give a command the builders' options in place of its first parameters, which get what they build."""
    groups = [inspect.signature(builder).parameters for builder in builders]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_options(**given: Any) -> Any:
            chosen = [{name: given.pop(name) for name in group} for group in groups]
            return command(*(build(**own) for build, own in zip(builders, chosen, strict=True)), **given)

        parameters = [*inspect.signature(command).parameters.values()][len(builders) :]
        parameters += [one for group in groups for one in group.values()]
        signature = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in parameters])
        with_options.__signature__ = signature  # type: ignore[attr-defined]
        with_options.__annotations__ = {one.name: one.annotation for one in parameters}
        return with_options

    return decorate
