"""What a query takes besides filters.

A query declares its options as the fields of a NamedTuple, each with a default and a `Help`:

    class ChangeOptions(NamedTuple):
        unconfirmed: Annotated[bool, Help("Also list newest runs that are not confirmed yet.")] = False

A field is a `bool`, a `str`, a `Percentage`, or `Repeated` for texts that can be given several times.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple, TypeVar, get_args, get_type_hints

from benchlake.models.errors import UsageError

OptionsT = TypeVar("OptionsT")
Repeated = Sequence[str]
Percentage = float

_TRUTHS = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}


class Help(NamedTuple):
    """How an option is presented to users."""

    text: str
    metavar: str | None = None
    """Stands for the value in a command's help."""
    url_key: str | None = None
    """Its key in an address, if that is not the field's name."""


class NoOptions(NamedTuple):
    """For a query that takes only filters."""


class QueryOption(NamedTuple):
    """One field of a query's record of options."""

    name: str
    value_type: object
    default: object
    help: Help

    @property
    def url_key(self) -> str:
        return self.help.url_key or self.name


@cache
def options_of(record_type: Callable[..., object]) -> tuple[QueryOption, ...]:
    """The fields of a record of options, in their order."""
    defaults = record_type()
    options = []
    for name, annotation in get_type_hints(record_type, include_extras=True).items():
        value_type, presentation = get_args(annotation)
        options.append(QueryOption(name, value_type, getattr(defaults, name), presentation))
    return tuple(options)


def parse_options(record_type: Callable[..., OptionsT], pairs: Sequence[tuple[str, str]]) -> OptionsT:
    """The options that an address's keys and values state. Other keys are ignored."""
    values = {}
    for option in options_of(record_type):
        if texts := [text for key, text in pairs if key == option.url_key]:
            values[option.name] = _parse_value(option, texts)
    return record_type(**values)


def _parse_value(option: QueryOption, texts: list[str]) -> object:
    """The option's value. If it cannot be repeated, the last text counts."""
    if option.value_type == Repeated:
        return texts
    if option.value_type is bool:
        return _parse_flag(option.url_key, texts[-1].lower())
    if option.value_type is Percentage:
        from benchlake.etl.queries.comparisons import parse_percent

        return parse_percent(texts[-1])
    return texts[-1]


def _parse_flag(key: str, text: str) -> bool:
    if text not in _TRUTHS:
        raise UsageError(f"{key}={text} is not known; use true or false")
    return _TRUTHS[text]
