"""`{name}` in a plan stands for a parameter's value, which stays text wherever it lands."""

import re
from collections.abc import Mapping

Parameter = str | int | float | bool

_PLACEHOLDER = r"(?<!\$)\{(?P<name>\w+)\}"
_SHELL_TOKEN = re.compile(rf"""{_PLACEHOLDER}|\$\(|[\\'"()]""")
_INERT = re.compile(r"[\w.:/+@%-]+", re.ASCII)
_REFERENCES = {"(": '"${%s}"', '"': "${%s}", "'": "'\"${%s}\"'"}


def as_text(value: Parameter) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def fill(text: str, parameters: Mapping[str, str]) -> str:
    """Braces around anything else stay, because awk and JSON have them too."""
    return re.sub(_PLACEHOLDER, lambda found: parameters.get(found["name"], found[0]), text)


def fill_command(line: str, parameters: Mapping[str, str]) -> str:
    """A value that could mean something to the shell is not pasted in: the line gets its variable, suitably quoted."""
    opened = ["("]
    escaped = -1

    def replace(token: re.Match[str]) -> str:
        nonlocal escaped
        text = token[0]
        inside = opened[-1]
        if token.start() == escaped:
            return text
        if (value := parameters.get(token["name"])) is not None:
            return value if _INERT.fullmatch(value) else _REFERENCES[inside] % f"PARAM_{token['name']}"
        if text == {"(": ")"}.get(inside, inside) and len(opened) > 1:
            opened.pop()
        elif inside != "'" and text == "\\":
            escaped = token.end()
        elif (inside != "'" and text == "$(") or (inside == "(" and text in _REFERENCES):
            opened.append(text[-1])
        return text

    return _SHELL_TOKEN.sub(replace, line)
