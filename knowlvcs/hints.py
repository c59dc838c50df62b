"""Messages whose next steps are data, so that each front end can put them in its own terms."""

from collections.abc import Callable

from msgspec import Struct


class Option(Struct, frozen=True):
    """An argument of the call at hand, by its name on the command line."""

    name: str
    value: str | None = None

    def __str__(self) -> str:
        return f"--{self.name} {self.value}" if self.value else f"--{self.name}"


class Action(Struct, frozen=True):
    """A use case to call next, by the name of its command."""

    name: str
    arguments: tuple[str | Option, ...] = ()

    def __str__(self) -> str:
        return f"`{' '.join(('knowl', self.name, *map(str, self.arguments)))}`"


def action(name: str, *arguments: str | Option) -> Action:
    return Action(name, arguments)


Step = Action | Option


class Message(str):
    """As text it has the command line's wording, which is also what the Python API reports."""

    parts: tuple[str | Step, ...]

    def __new__(cls, *parts: str | Step) -> "Message":
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message

    def __reduce__(self) -> tuple[type, tuple[str | Step, ...]]:
        return Message, self.parts


def see(name: str, *arguments: str | Option) -> Message:
    return Message("See ", action(name, *arguments), ".")


def reworded(text: str, word: Callable[[Step], str]) -> str:
    """The text with each of its steps as `word` puts it."""
    if not isinstance(text, Message):
        return text
    return "".join(reworded(part, word) if isinstance(part, str) else word(part) for part in text.parts)
