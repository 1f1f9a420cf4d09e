"""Not built yet."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
