"""Expressions over tags: `mrr and (1c or 2c) and not imix`, or as CSIT writes them, `mrrAND1cNOTimix`."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Mask
from benchlake.models.errors import UsageError

LONGEST = 2000
DEEPEST = 16
MOST_TERMS = 100
IsName = Callable[[str], bool]

_SYMBOLS = {"and": "and", "or": "or", ",": "or", "not": "not", "(": "(", ")": ")"}
_CHUNK = re.compile(r'(?:"[^"]*"|\S)+')
_TOKEN = re.compile(r'"[^"]+"|[(),]|[^(),]+')
_GLUE = re.compile("(AND|OR|NOT)")
# A name such as IP4_FORWARD holds an operator by chance. It is looked for across this many of them.
_MOST_GLUE_IN_A_NAME = 2


class Operation(NamedTuple):
    operator: str
    operands: tuple["Expression", ...]


Expression = Operation | str
"""A term is text without case."""


class _Token(NamedTuple):
    symbol: str
    """Empty for an operand."""
    operand: Expression = ""


def parse(text: str, is_name: IsName) -> Expression:
    """Terms side by side must all hold. What `is_name` knows is one term, even if it holds a bracket or an `OR`."""
    if len(text) > LONGEST:
        raise UsageError(f"the expression is longer than {LONGEST} characters; shorten it")
    tokens: list[_Token] = []
    count = 0
    for token in _tokens(text, is_name):
        tokens.append(token)
        if (count := count + (0 if token.symbol else len(terms(token.operand)))) > MOST_TERMS:
            raise UsageError(f"the expression has more than {MOST_TERMS} terms; shorten it")
    parser = _Parser(text, tokens[::-1])
    expression = parser.either(0)
    if parser.waiting:
        raise parser.mistake("a ) has no (")
    return expression


def evaluate(expression: Expression, holds: Callable[[str], Mask]) -> Mask:
    """`holds` says of a term which items have it."""
    if isinstance(expression, str):
        return holds(expression)
    masks = np.array([evaluate(operand, holds) for operand in expression.operands])
    found: Mask = np.asarray(masks.all(axis=0) if expression.operator in ("and", "words") else masks.any(axis=0))
    return ~found if expression.operator == "not" else found


def terms(expression: Expression) -> list[str]:
    return [expression] if isinstance(expression, str) else [t for part in expression.operands for t in terms(part)]


def is_plain(expression: Expression) -> bool:
    """Whether it is words alone, without an operator."""
    return isinstance(expression, str) or (expression.operator == "words" and all(map(is_plain, expression.operands)))


def _tokens(text: str, is_name: IsName) -> Iterator[_Token]:
    for chunk in _CHUNK.findall(text):
        for word in [chunk] if is_name(chunk.casefold()) else _TOKEN.findall(chunk):
            if symbol := _SYMBOLS.get(word.casefold()):
                yield _Token(symbol)
            elif len(word) > 2 and word[0] == word[-1] == '"':
                yield _Token("", word[1:-1].casefold())
            else:
                yield _Token("", word.casefold() if is_name(word.casefold()) else _unglued(word, is_name))


def _unglued(word: str, is_name: IsName) -> Expression:
    """As in Robot Framework, AND binds closest and NOT least: `aORbNOTcANDd` is `(a or b) and not (c and d)`."""
    rest = _GLUE.split(word)
    pieces = []
    while rest:
        lengths = range(min(len(rest), 2 * _MOST_GLUE_IN_A_NAME + 1), 1, -2)
        length = next((n for n in lengths if is_name("".join(rest[:n]).casefold())), 1)
        pieces += ["".join(rest[:length]).casefold(), *rest[length : length + 1]]
        rest = rest[length + 1 :]
    if pieces[:2] == ["", "NOT"] and all(pieces[2:]):
        return Operation("not", (_grouped(pieces[2:], ("NOT", "OR", "AND")),))
    return _grouped(pieces, ("NOT", "OR", "AND")) if all(pieces) else word.casefold()


def _grouped(pieces: list[str], operators: tuple[str, ...]) -> Expression:
    if not operators:
        return pieces[0]
    cuts = [place for place, piece in enumerate(pieces) if piece == operators[0]]
    bounds = zip([-1, *cuts], [*cuts, len(pieces)], strict=True)
    parts = [_grouped(pieces[start + 1 : end], operators[1:]) for start, end in bounds]
    if cuts and operators[0] == "NOT":
        return Operation("and", (parts[0], Operation("not", tuple(parts[1:]))))
    return _joined(operators[0].lower(), parts)


def _joined(operator: str, operands: list[Expression]) -> Expression:
    return operands[0] if len(operands) == 1 else Operation(operator, tuple(operands))


class _Parser(NamedTuple):
    text: str
    waiting: list[_Token]
    """The next token is the last."""

    def either(self, depth: int) -> Expression:
        operands = [self._all(depth)]
        while self._take("or"):
            operands.append(self._all(depth))
        return _joined("or", operands)

    def mistake(self, cause: str) -> UsageError:
        return UsageError(f"cannot read {self.text[:80]!r}: {cause}; write it like: mrr and (1c or 2c) and not imix")

    def _all(self, depth: int) -> Expression:
        operands = [self._operand(depth)]
        operator = "words"
        while self.waiting and self.waiting[-1].symbol not in ("or", ")"):
            operator = "and" if self._take("and") else operator
            operands.append(self._operand(depth))
        return _joined(operator, operands)

    def _operand(self, depth: int) -> Expression:
        if depth > DEEPEST:
            raise UsageError(f"the expression is nested more than {DEEPEST} deep; simplify it")
        if self._take("not"):
            return Operation("not", (self._operand(depth + 1),))
        if self._take("("):
            inner = self.either(depth + 1)
            if not self._take(")"):
                raise self.mistake("a ( is not closed")
            return inner
        if not self.waiting or self.waiting[-1].symbol:
            raise self.mistake("a term is missing")
        return self.waiting.pop().operand

    def _take(self, symbol: str) -> bool:
        return bool(self.waiting and self.waiting[-1].symbol == symbol and self.waiting.pop())
