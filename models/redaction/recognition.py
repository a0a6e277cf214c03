"""Whether a variable, a parameter or a labelled entry holds a secret, judged by its name and the look of its value."""

import re

# Shorter values are likely to be ordinary words and figures, such as `true` and `testing`, unless they mix the two.
SHORTEST_SECRET = 4
SHORTEST_WORD = 8
SHORTEST_NUMBER = 12
# This many characters of a secret's end give it away, even where its start was cut off.
REVEALING_LENGTH = 12
# `?key=` and `?auth=` also have everyday uses, whose values are shorter than this.
SHORTEST_KEY = 16
# Longer texts are taken for tokens or passphrases, even if they are made of words.
LONGEST_PLAIN = 24
# How the labels of secrets end, as in the header `X-Api-Key: ...`.
LABEL_ENDINGS = ("token", "secret", "password", "authorization", "apikey", "-key", "_key")
_SECRET_NAME = re.compile(
    r"TOKEN(?![A-Z])|SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|WEBHOOK|SIGNATURE|(?:API|ACCESS|PRIVATE)KEY|SSHPASS"
    r"|(?<![A-Z])(?:KEY|PASS|PSW|PW|PAT|AUTH|AUTHORIZATION|BEARER|JWT|SIG|COOKIE|CREDS)(?![A-Z])|_PWD|^BENCHLAKE_NOTIFY"
)
# Names that say where or what kind a secret is, such as `TOKEN_FILE`, and keys that open nothing.
_HARMLESS_NAME = re.compile(
    r"_(?:FILE|PATH|DIR|SOCK|NAME|USER|USERNAME|USR|TYPE|METHOD|MODE|KEY_ID|ALG|ALGORITHM|SCHEME|REGION)$"
    r"|(?:CACHE|STEP|GROUP|SORT|PARTITION|PROJECT|PUBLIC)_KEY$"
)
# Such as `alice`, `us-east-1` and `postgres16`. A token mixes its cases and digits more freely.
_PLAIN = re.compile(r"[A-Za-z][a-z]{0,14}\d{0,5}(?:[._-](?:[A-Za-z][a-z]{0,14})?\d{0,5})*")
_DIGIT_IN_WORD = re.compile(r"[A-Za-z]\d")
# A number, perhaps with a unit, as in `token: 35.2ms`.
_FIGURE = re.compile(r"[\d.]{1,11}[a-z/]{0,8}")


def is_secret_name(name: str) -> bool:
    """True for a name such as `API_TOKEN` or `db-password`, in any letter case."""
    name = name.upper().replace("-", "_")
    return bool(_SECRET_NAME.search(name)) and not _HARMLESS_NAME.search(name)


def is_secret_variable(name: str, value: str) -> bool:
    """True if an environment variable is named like a secret, and its value is not just a setting."""
    words = name.upper().replace("-", "_").split("_")
    # POSTGRES_PASSWORD=postgres hides nothing, and the word has other uses.
    if not is_secret_name(name) or value.upper() in (*words, "TRUE", "FALSE", "NONE"):
        return False
    # SECRET_ENV=production is a setting about secrets: the last word says what the variable holds.
    return is_secret_name(f"_{words[-1]}") or name.upper() == "BENCHLAKE_NOTIFY" or not _is_words(value)


def is_secret_entry(label: str, value: str) -> bool:
    """True if the value in `label: value` is a secret.

    Prose has that form too, as in `unexpected token: end`, so plain words and figures do not count.
    """
    if not label.lower().endswith(LABEL_ENDINGS) or not is_secret_name(label):
        return False
    is_ambiguous = label.lower().endswith(("token", "key")) and label.islower() and "api" not in label
    shortest = REVEALING_LENGTH if is_ambiguous else SHORTEST_SECRET
    return len(value) >= shortest and not (_is_words(value.rstrip(".:")) or _FIGURE.fullmatch(value))


def is_secret_parameter(name: str, value: str) -> bool:
    """True if the value in `name=value` is a secret. In a text, it must also be unlikely to be there by chance."""
    is_ambiguous = name.lower() in ("key", "auth", "pass")
    return is_secret_variable(name, value) and (len(value) >= SHORTEST_KEY if is_ambiguous else is_distinctive(value))


def is_plain(value: str) -> bool:
    """True if the value reads like the name of a user, a place or a product."""
    is_token = value.startswith(("ghp_", "glpat-")) or _SECRET_NAME.search(value.upper())
    return len(value) <= LONGEST_PLAIN and _PLAIN.fullmatch(value) is not None and not is_token


def _is_words(value: str) -> bool:
    return is_plain(value) and not _DIGIT_IN_WORD.search(value)


def is_distinctive(value: str) -> bool:
    """True if a text that has this value is unlikely to have it by chance."""
    if value.replace(".", "").isdigit():
        return len(value) >= SHORTEST_NUMBER
    is_mixed = not value.isalpha() and len(value) > SHORTEST_SECRET
    return is_mixed or len(value) >= SHORTEST_WORD
