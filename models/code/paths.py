"""What a file's path says about it."""

import re
from enum import StrEnum
from functools import lru_cache


class FileRole(StrEnum):
    CODE = "code"
    """Whatever goes into the program: source, build rules, lock files and data."""
    TEST = "tests"
    DOCUMENT = "docs"


_DOCUMENT = re.compile(
    r"(?i:^(?:docs?|documentation|man)/|\.(?:md|markdown|rst|adoc|rdoc|png|jpe?g|gif|svg|pdf)$)"
    r"|(?:^|/)(?:README|CHANGE(?:LOG|S)|NEWS|LICEN[CS]E|COPYING|NOTICE|AUTHORS|MAINTAINERS|CODEOWNERS)(?:\.txt)?$"
    r"|(?:^|/)\.(?:gitignore|mailmap|editorconfig)$"
)
_TEST = re.compile(
    r"(?:^|/)(?:(?:\w+[-_])?(?:unit)?tests?(?:[-_]\w+)?|__tests__|testdata|testsuite)/"
    r"|(?:^|/)(?:test[-_][^/]*|conftest\.py)$|(?:[-_.](?:unit)?tests?|\.spec|[a-z]Tests?)\.\w+$"
)


@lru_cache(maxsize=2**14)
def role_of(path: str) -> FileRole:
    """Tell tests and documents from code, by the usual names of their files and folders."""
    if _DOCUMENT.search(path):
        return FileRole.DOCUMENT
    return FileRole.TEST if _TEST.search(path) else FileRole.CODE
