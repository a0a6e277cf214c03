"""`{name}` in a plan stands for a parameter's value, which stays text wherever it lands."""

import re
from collections.abc import Mapping

MatrixValue = str | int | float | bool

# `${name}` is the shell's own, and is left alone.
_PLACEHOLDER = r"(?<!\$)\{(?P<name>\w+)\}"
_SHELL_TOKEN = re.compile(rf"""{_PLACEHOLDER}|\$\(|[\\'"()]""")
# A value of these characters means the same to the shell in any quoting.
_INERT = re.compile(r"[\w.:/+@%-]+", re.ASCII)
# How to refer to a variable as one word, by what encloses the place: nothing or brackets, or a kind of quote.
_REFERENCES = {"(": '"${%s}"', '"': "${%s}", "'": "'\"${%s}\"'"}


def as_text(value: MatrixValue) -> str:
    """The value as TOML spells it, so `true` and not `True`."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def fill(text: str, parameters: Mapping[str, str]) -> str:
    """The text with each `{name}` replaced. Braces around anything else stay, because awk and JSON have them too."""
    return re.sub(_PLACEHOLDER, lambda found: parameters.get(found["name"], found[0]), text)


def fill_command(line: str, parameters: Mapping[str, str]) -> str:
    """The shell line with each `{name}` replaced.

    A value that could mean something to the shell is not pasted in. The line refers to its variable `PARAM_name`
    instead, quoted to suit the place.
    """
    enclosing = ["("]  # the open quotes and brackets, innermost last; the line itself counts as a bracket
    escaped_position = -1

    def replace(token: re.Match[str]) -> str:
        nonlocal escaped_position
        text = token[0]
        inside = enclosing[-1]
        if token.start() == escaped_position:
            return text
        if (value := parameters.get(token["name"])) is not None:
            return value if _INERT.fullmatch(value) else _REFERENCES[inside] % f"PARAM_{token['name']}"
        closer = ")" if inside == "(" else inside
        is_literal = inside == "'"
        if text == closer and len(enclosing) > 1:
            enclosing.pop()
        elif text == "\\" and not is_literal:
            escaped_position = token.end()
        elif (text == "$(" and not is_literal) or (inside == "(" and text in _REFERENCES):
            enclosing.append(text[-1])
        return text

    return _SHELL_TOKEN.sub(replace, line)
