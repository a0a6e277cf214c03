"""The languages whose functions are read, by the endings of their files."""

import re
from collections.abc import Callable
from functools import partial

from benchlake.models.code.outlines import comments, headings
from benchlake.models.code.outlines.braces import Opening, function_spans
from benchlake.models.code.outlines.c_family import outline_c
from benchlake.models.code.outlines.javascript import outline_javascript
from benchlake.models.code.outlines.outline import FileOutline
from benchlake.models.code.outlines.python import outline_python


def _outline_braces(strings: re.Pattern[str], read_heading: Callable[[str], Opening], text: str) -> FileOutline:
    code = comments.without_comments(text, strings)
    return FileOutline.from_spans(code, function_spans(code, read_heading))


_LANGUAGES: dict[str, Callable[[str], FileOutline]] = {
    "c h cc cpp cxx c++ hh hpp hxx h++ inl inc ipp tcc cu cuh": outline_c,
    "py pyi pyw": outline_python,
    "go": partial(_outline_braces, comments.GO_TEXT, headings.go_heading),
    "java cs": partial(_outline_braces, comments.JAVA_TEXT, headings.java_heading),
    "rs": partial(_outline_braces, comments.RUST_TEXT, headings.rust_heading),
    "js mjs cjs jsx ts mts cts tsx": outline_javascript,
}
_BY_ENDING = {ending: read for endings, read in _LANGUAGES.items() for ending in endings.split()}


def is_source(path: str) -> bool:
    """True if the file is in a language whose functions are read."""
    return "." in path and _ending(path) in _BY_ENDING


def outline_of(path: str, content: bytes) -> FileOutline:
    """Split a file for which `is_source` holds into its functions."""
    return _BY_ENDING[_ending(path)](content.decode("utf-8-sig", "replace").replace("\r\n", "\n"))


def _ending(path: str) -> str:
    return path.rpartition(".")[2].lower()
