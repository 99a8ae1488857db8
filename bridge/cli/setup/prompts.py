"""What the steps of the setup share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import typer

from bridge.cli.output import say
from hub.errors import LintelError, suggest


def choose(question: str, choices: Iterable[str], default: str = "") -> str:
    """Ask until one of the choices is typed, or the start of only one. Enter gives the default."""
    by_answer = {choice.lower(): choice for choice in choices}
    prompt = f"{question} ({', '.join(by_answer.values())}; Enter {f'for {default}' if default else 'to go on'})"
    while answer := "-".join(typer.prompt(prompt, "", show_default=False).lower().split()):
        if len(meant := [each for each in by_answer if each.startswith(answer)]) == 1 or answer in by_answer:
            return by_answer[min(meant, key=len)]
        say(suggest(answer, by_answer))
    return default


@contextmanager
def continue_on_error() -> Iterator[None]:
    """A step that fails says why, and the setup goes on."""
    try:
        yield
    except LintelError as error:
        say(str(error))
