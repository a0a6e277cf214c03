"""The present name of a test that was renamed."""

from collections.abc import Mapping

_WILDCARD = "*"


def check_aliases(aliases: Mapping[str, str]) -> None:
    """Raise ValueError if an alias is incomplete, or leads back to its own old name."""
    for old, new in aliases.items():
        if not old or not new or old.endswith(_WILDCARD) != new.endswith(_WILDCARD):
            raise ValueError(f"the alias {old!r} = {new!r} needs two test ids; end both with {_WILDCARD}, or neither")
    for old in aliases:
        if old in _successive_names(old, aliases)[1:]:
            raise ValueError(f"the alias {old!r} leads back to itself; keep only the entry for the latest renaming")


def present_name(test_id: str, aliases: Mapping[str, str]) -> str:
    """The test's id after all its renamings. An alias that ends in `*` replaces the start of an id."""
    return _successive_names(test_id, aliases)[-1]


def _successive_names(test_id: str, aliases: Mapping[str, str]) -> list[str]:
    """Every name that a test has had, oldest first. Each alias applies once, and the most specific first."""
    names = [test_id]
    used = set[str]()
    while applicable := [old for old in aliases if old not in used and _applies_to(names[-1], old, aliases[old])]:
        old = max(applicable, key=lambda each: (not each.endswith(_WILDCARD), len(each)))
        used.add(old)
        rest = names[-1][len(old) - 1 :] if old.endswith(_WILDCARD) else ""
        names.append(aliases[old].removesuffix(_WILDCARD) + rest)
    return names


def _applies_to(test_id: str, old: str, new: str) -> bool:
    if not old.endswith(_WILDCARD):
        return test_id == old
    # With "parse*" = "parser*", the new names start like the old ones.
    return test_id.startswith(old[:-1]) and not (len(new) > len(old) and test_id.startswith(new[:-1]))
