"""The present name of a test that was renamed."""

from collections.abc import Mapping

REST = "*"


def check_aliases(aliases: Mapping[str, str]) -> None:
    for old, new in aliases.items():
        if not old or not new or old.endswith(REST) != new.endswith(REST):
            raise ValueError(f"the alias {old!r} = {new!r} needs two test ids; end both with {REST}, or neither")
    for old in aliases:
        if old in _trail(old, aliases)[1:]:
            raise ValueError(f"the alias {old!r} leads back to itself; keep only the entry for the latest renaming")


def present_name(test_id: str, aliases: Mapping[str, str]) -> str:
    return _trail(test_id, aliases)[-1]


def _trail(test_id: str, aliases: Mapping[str, str]) -> list[str]:
    """Every name that a test has had. Each alias applies once, and the most specific first."""
    trail = [test_id]
    used = set[str]()
    while fitting := [old for old in aliases if old not in used and _fits(trail[-1], old, aliases[old])]:
        old = max(fitting, key=lambda each: (not each.endswith(REST), len(each)))
        used.add(old)
        rest = trail[-1][len(old) - 1 :] if old.endswith(REST) else ""
        trail.append(aliases[old].removesuffix(REST) + rest)
    return trail


def _fits(test_id: str, old: str, new: str) -> bool:
    if not old.endswith(REST):
        return test_id == old
    # With "parse*" = "parser*", the new names start like the old ones.
    return test_id.startswith(old[:-1]) and not (len(new) > len(old) and test_id.startswith(new[:-1]))
