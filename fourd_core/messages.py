"""Sentences that name settings, which each door words in its own way: as flags, or by its controls' labels."""

from collections.abc import Callable, Mapping, Sequence
from string import Formatter


class Message(str):
    """As a string it has the command line's flags, so it goes wherever a warning or an error's text does."""

    template: str
    values: tuple[object, ...]
    advice: Sequence[str]


def naming_settings(template: str, *values: object, advice: Sequence[str] = ()) -> Message:
    """In `template`, `{max_frames}` names a setting and `{}` takes the next value. Users' text goes only in `values`.

    Each piece of `advice` is a template too. They follow the sentence as alternatives.
    """
    message = Message(_fill(template, values, advice, lambda name: f"--{name.replace('_', '-')}"))
    message.template, message.values, message.advice = template, values, advice
    return message


def worded(text: str | Exception, labels: Mapping[str, str]) -> str:
    """For a door that has `labels` for its settings. Advice on a setting that it lacks is left out."""
    message = text.args[0] if isinstance(text, Exception) and text.args else text
    if not isinstance(message, Message):
        return str(text)
    advice = [piece for piece in message.advice if labels.keys() >= _settings_in(piece)]
    return _fill(message.template, message.values, advice, lambda name: labels.get(name, name.replace("_", " ")))


def _settings_in(template: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(template) if name}


def _fill(template: str, values: Sequence[object], advice: Sequence[str], word: Callable[[str], str]) -> str:
    if advice:
        template = f"{template.removesuffix('.')}: {', or '.join(advice)}."
    return template.format(*values, **{name: word(name) for name in _settings_in(template)})
