"""Masking e-mail addresses, which commit messages and the names of machines may hold."""

import re

from benchlake.models.redaction.addresses import MASK

# A domain ends in letters, so a version such as `lodash@4.17.21` is no address. Bots have brackets in their names.
# A match starts only where a word does, which keeps the search linear.
_MAIL_ADDRESS = re.compile(r"(?<![\w.%+-])[\w.%+-]++(?:\[bot\])?@(?:[\w-]++\.)+[^\W\d_]{2,}+(?![\w-])")


def without_mail_addresses(text: str) -> str:
    """The text with each e-mail address masked."""
    return _MAIL_ADDRESS.sub(MASK, text) if "@" in text else text
