"""Expressions over tags: `mrr and (1c or 2c) and not imix`, or in Robot Framework's form, `mrrAND1cNOTimix`."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Mask
from benchlake.models.errors import UsageError

# Expressions come from addresses too, so these bound the work of one request and the depth of recursion.
_MOST_CHARACTERS = 2000
_MOST_NESTING = 16
_MOST_TERMS = 100
IsName = Callable[[str], bool]

_SYMBOLS = {"and": "and", "or": "or", ",": "or", "not": "not", "(": "(", ")": ")"}
_CHUNK = re.compile(r'(?:"[^"]*"|\S)+')
_TOKEN = re.compile(r'"[^"]+"|[(),]|[^(),]+')
_ROBOT_OPERATOR = re.compile("(AND|OR|NOT)")
_ROBOT_PRECEDENCE = ("NOT", "OR", "AND")  # the loosest first
# A name such as IP4_FORWARD holds an operator by chance. It is looked for across this many of them.
_MOST_OPERATORS_IN_A_NAME = 2


class Operation(NamedTuple):
    operator: str
    """One of `and`, `or`, `not` (none of the operands) and `words` (an `and` that was not written)."""
    operands: tuple["Expression", ...]


Expression = Operation | str
"""A string is a term, such as a tag, in lower case."""


class _Token(NamedTuple):
    symbol: str
    """Empty for an operand."""
    operand: Expression = ""


def parse(text: str, is_name: IsName) -> Expression:
    """The expression that a text spells. Raises UsageError if it is malformed or too large.

    Terms side by side must all hold. What `is_name` knows is one term, even if it has a bracket or an `OR` in it.
    """
    if len(text) > _MOST_CHARACTERS:
        raise UsageError(f"the expression is longer than {_MOST_CHARACTERS} characters; shorten it")
    tokens: list[_Token] = []
    term_count = 0
    for token in _tokens(text, is_name):
        tokens.append(token)
        if not token.symbol:
            term_count += len(terms(token.operand))
        if term_count > _MOST_TERMS:
            raise UsageError(f"the expression has more than {_MOST_TERMS} terms; shorten it")
    parser = _Parser(text, tokens[::-1])
    expression = parser.read_or(0)
    if parser.remaining:
        raise parser.syntax_error("a ) has no (")
    return expression


def evaluate(expression: Expression, holds: Callable[[str], Mask]) -> Mask:
    """Which items the expression holds for. `holds` says the same of a single term."""
    if isinstance(expression, str):
        return holds(expression)
    masks = np.array([evaluate(operand, holds) for operand in expression.operands])
    found: Mask = np.asarray(masks.all(axis=0) if expression.operator in ("and", "words") else masks.any(axis=0))
    return ~found if expression.operator == "not" else found


def terms(expression: Expression) -> list[str]:
    """All terms of the expression, in order, including those under a `not`."""
    return [expression] if isinstance(expression, str) else [t for part in expression.operands for t in terms(part)]


def is_plain(expression: Expression) -> bool:
    """True if the expression is only words side by side, without an operator."""
    return isinstance(expression, str) or (expression.operator == "words" and all(map(is_plain, expression.operands)))


def _tokens(text: str, is_name: IsName) -> Iterator[_Token]:
    for chunk in _CHUNK.findall(text):
        for word in [chunk] if is_name(chunk.casefold()) else _TOKEN.findall(chunk):
            if symbol := _SYMBOLS.get(word.casefold()):
                yield _Token(symbol)
            elif len(word) > 2 and word[0] == word[-1] == '"':
                yield _Token("", word[1:-1].casefold())
            else:
                yield _Token("", word.casefold() if is_name(word.casefold()) else _parse_robot_word(word, is_name))


def _parse_robot_word(word: str, is_name: IsName) -> Expression:
    """Read a word with Robot Framework's operators in it: `aORbNOTcANDd` is `(a or b) and not (c and d)`.

    A word in which an operator lacks a term is one term.
    """
    pieces = _split_robot_word(word, is_name)
    if pieces[:2] == ["", "NOT"] and all(pieces[2:]):
        return Operation("not", (_group_by_precedence(pieces[2:], _ROBOT_PRECEDENCE),))
    return _group_by_precedence(pieces, _ROBOT_PRECEDENCE) if all(pieces) else word.casefold()


def _split_robot_word(word: str, is_name: IsName) -> list[str]:
    """Terms and operators in turn. A term is the longest known name that starts there, or else ends at an operator."""
    rest = _ROBOT_OPERATOR.split(word)
    pieces = []
    while rest:
        lengths = range(min(len(rest), 2 * _MOST_OPERATORS_IN_A_NAME + 1), 1, -2)
        length = next((n for n in lengths if is_name("".join(rest[:n]).casefold())), 1)
        pieces += ["".join(rest[:length]).casefold(), *rest[length : length + 1]]
        rest = rest[length + 1 :]
    return pieces


def _group_by_precedence(pieces: list[str], operators: tuple[str, ...]) -> Expression:
    """Cut the pieces at the first of `operators`, and each part at the later ones."""
    if not operators:
        return pieces[0]
    cuts = [place for place, piece in enumerate(pieces) if piece == operators[0]]
    bounds = zip([-1, *cuts], [*cuts, len(pieces)], strict=True)
    parts = [_group_by_precedence(pieces[start + 1 : end], operators[1:]) for start, end in bounds]
    if cuts and operators[0] == "NOT":
        return Operation("and", (parts[0], Operation("not", tuple(parts[1:]))))
    return _operation(operators[0].lower(), parts)


def _operation(operator: str, operands: list[Expression]) -> Expression:
    return operands[0] if len(operands) == 1 else Operation(operator, tuple(operands))


class _Parser(NamedTuple):
    """A recursive descent parser: `or` binds loosest, then `and`, then `not`."""

    text: str
    remaining: list[_Token]
    """The next token is the last."""

    def read_or(self, depth: int) -> Expression:
        operands = [self._read_and(depth)]
        while self._take("or"):
            operands.append(self._read_and(depth))
        return _operation("or", operands)

    def syntax_error(self, cause: str) -> UsageError:
        return UsageError(f"cannot read {self.text[:80]!r}: {cause}; write it like: a and (b or c) and not d")

    def _read_and(self, depth: int) -> Expression:
        operands = [self._read_operand(depth)]
        operator = "words"
        while self.remaining and self.remaining[-1].symbol not in ("or", ")"):
            operator = "and" if self._take("and") else operator
            operands.append(self._read_operand(depth))
        return _operation(operator, operands)

    def _read_operand(self, depth: int) -> Expression:
        if depth > _MOST_NESTING:
            raise UsageError(f"the expression is nested more than {_MOST_NESTING} deep; simplify it")
        if self._take("not"):
            return Operation("not", (self._read_operand(depth + 1),))
        if self._take("("):
            inner = self.read_or(depth + 1)
            if not self._take(")"):
                raise self.syntax_error("a ( is not closed")
            return inner
        if not self.remaining or self.remaining[-1].symbol:
            raise self.syntax_error("a term is missing")
        return self.remaining.pop().operand

    def _take(self, symbol: str) -> bool:
        """Consume the next token if it is this symbol."""
        return bool(self.remaining and self.remaining[-1].symbol == symbol and self.remaining.pop())
