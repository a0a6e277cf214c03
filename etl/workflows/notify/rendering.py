"""A digest in each format, from the files in `templates/`.

Names and messages come from outside. Every value that a template prints is escaped for the format, so they stay text.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from benchlake.etl.workflows.notify.digest import Digest
from benchlake.models.markdown import markdown_text

if TYPE_CHECKING:
    from jinja2 import Template

_TEXT_TEMPLATE = "digest.txt.jinja"
_HTML_TEMPLATE = "digest.html.jinja"
_UNPRINTABLE = re.compile("[\\s\x00-\x1f\x7f-\x9f\ufffe\uffff]+")
_MENTION = re.compile(r"(?<!\w)@(?=[\w&!])")


def as_text(digest: Digest) -> str:
    return _render(_TEXT_TEMPLATE, digest, one_line)


def as_chat(digest: Digest) -> str:
    """Plain text that mentions nobody. It has no table of runs, which would push the alerts off the screen."""
    return _render(_TEXT_TEMPLATE, digest._replace(runs=()), _without_mentions)


def as_markdown(digest: Digest) -> str:
    """The chat message, for services that read it as Markdown."""
    text = _render(_TEXT_TEMPLATE, digest._replace(runs=()), _escape_markdown)
    # Markdown joins lines that do not end in two spaces.
    return text.replace("\n", "  \n")


def as_html(digest: Digest) -> str:
    return _render(_HTML_TEMPLATE, digest, one_line)


def one_line(text: str) -> str:
    """The text with one space in place of each stretch of white space and control characters."""
    return _UNPRINTABLE.sub(" ", text).strip()


def _without_mentions(text: str) -> str:
    """One line, with an invisible space after the `@` of `@here` and the like, so that it alerts nobody."""
    return _MENTION.sub("@\N{ZERO WIDTH SPACE}", one_line(text))


def _escape_markdown(text: str) -> str:
    return markdown_text(_without_mentions(text))


def _render(name: str, digest: Digest, clean: Callable[[str], str]) -> str:
    return _template(name, clean).render(digest._asdict()).rstrip("\n")


@cache
def _template(name: str, clean: Callable[[str], str]) -> "Template":
    """Load a template that passes each printed value through `clean`, and then escapes it if the template is HTML."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    def finalize(value: object) -> object:
        # Jinja gives `__html__` to what is ready to print: a value that is marked `safe`, and an HTML macro's output.
        return value if hasattr(value, "__html__") else clean(str(value))

    environment = Environment(
        loader=PackageLoader("benchlake.etl.workflows.notify"),
        autoescape=name == _HTML_TEMPLATE,
        finalize=finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    return environment.get_template(name)
