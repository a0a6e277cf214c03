"""Finds the rows of a table that show some words.

The words come from the columns' own `draw`, so a new column needs nothing to be found. A cell is drawn once for each
combination of the values that it reads. Where there are too many, its stored texts are searched as they are, and it is
drawn only for the labels that it adds to them, such as a metric's name or a unit.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import numpy as np
import polars as pl
from dash import html

from benchlake.dash_app.kit.column import Column
from benchlake.dash_app.kit.nodes import Child, Node
from benchlake.models.arrays import Mask

# A cell takes up to 0.1 ms to draw, and a view has 150 ms.
MOST_DRAWN = 200
# A formatted number can only be found by drawing it, so a filter that has one may take longer.
MOST_DRAWN_FOR_A_NUMBER = 5000
# So many rows are drawn first, to learn which values a cell reads and whether rows that are alike get the same labels.
SAMPLED_ROWS = 20

_NUMBER = re.compile(r"[-+±(]*\d[\d.,:e+-]*[%)]*")
_OWN_LINE = (html.Small, html.Div, html.P, html.Br, html.Li, html.Summary)


def matching_rows(frame: pl.DataFrame, columns: Sequence[Column], text: str) -> pl.DataFrame:
    """The rows that have every word of the text in some column, in any letter case."""
    words = set(_folded(text).split())
    numbers = set(filter(_NUMBER.fullmatch, words))
    # Numbers come last, when the other words have left fewer rows to draw.
    for wanted in (words - numbers, numbers):
        if wanted and len(frame):
            texts = [text for column in columns for text in _Cells(frame, column).texts(for_numbers=wanted is numbers)]
            frame = frame.filter(np.all([_has_word(texts, word) for word in wanted], axis=0))
    return frame


def shown_text(child: Child) -> str:
    """The text of a cell, with spaces around its second lines."""
    return "".join(_pieces(child))


def _pieces(child: Child) -> Iterator[str]:
    if isinstance(child, list | tuple):
        for each in child:
            yield from _pieces(each)
    elif isinstance(child, Node):
        gap = " " if isinstance(child, _OWN_LINE) else ""
        yield from (gap, *_pieces(getattr(child, "children", None)), gap)
    elif child is not None:
        yield str(child)


def _folded(text: str) -> str:
    """The text in lower case, with the minus sign that a keyboard has."""
    return text.lower().replace("\N{MINUS SIGN}", "-")


def _has_word(texts: Sequence[pl.Series], word: str) -> Mask:
    """For each row, whether one of its texts has the word."""
    found: Mask = np.any([_contains(text, word).fill_null(False).to_numpy() for text in texts], axis=0)
    return found


def _contains(texts: pl.Series, word: str) -> pl.Series:
    if texts.dtype == pl.String:
        return texts.str.to_lowercase().str.contains(word, literal=True)
    distinct = texts.unique()  # Spelling out every row's category or number would take most of the time.
    return texts.is_in(distinct.filter(_contains(distinct.cast(pl.String), word)).implode())


class _WatchedRow(dict[str, Any]):
    """A row that adds the names of the values which are read from it to a set."""

    def __init__(self, row: dict[str, Any], read: set[str]) -> None:
        super().__init__(row)
        self._read = read

    def __getitem__(self, name: str) -> Any:
        self._read.add(name)
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def __iter__(self) -> Iterator[str]:
        return super().__iter__()  # Without this method, `dict(row)` and `**row` would bypass `__getitem__`.


class _Cells:
    """The cells of one column, of which only as many are drawn as it takes to know their words."""

    def __init__(self, frame: pl.DataFrame, column: Column) -> None:
        self._frame = frame
        self._column = column
        self._read: set[str] = set()
        self._is_varied: dict[str, bool] = {}
        self._drawn: dict[int, Child] = {}

    def texts(self, *, for_numbers: bool) -> list[pl.Series]:
        """Texts, each with a value for every row, which together have the cells' words."""
        own = self._frame[self._column.name]
        stored = _stored_texts(own)  # A stored name finds its label too, as `ndr_bandwidth` does.
        if not self._column.cell and _is_shown_as_stored(own):
            return stored
        self._draw(np.linspace(0, len(own) - 1, SAMPLED_ROWS, dtype=int).tolist())
        shows_numbers = any(_is_quantity(self._frame[name]) for name in self._read)
        most = MOST_DRAWN_FOR_A_NUMBER if for_numbers and shows_numbers else MOST_DRAWN
        # A cell that does not read its own column looks its text up elsewhere, so stored texts say nothing about it.
        if own.name in self._read and self._values().n_unique() > most and (labelled := self._labels_and_stored()):
            return [*stored, *labelled]
        firsts = self._draw_groups(self._values)
        return [*stored, _spread(firsts, lambda row: _folded(shown_text(self._drawn[row])))]

    def _labels_and_stored(self) -> list[pl.Series] | None:
        """The labels of the rows, and their stored texts. None if rows that are alike turn out to differ in labels."""
        firsts = self._draw_groups(self._likeness)
        varied = self._frame.select(self._varied_names())
        shown_names = set()
        labels: dict[int, set[str]] = {}
        for row, cell in self._drawn.items():
            texts = {name: _folded(str(value)) for name, value in varied.row(row, named=True).items() if value}
            labels[row] = set()
            for word in _folded(" ".join(_pieces(cell))).split():
                sources = [name for name, text in texts.items() if word.strip("…,#()") in text]
                shown_names.update(sources)
                if not sources and not _NUMBER.fullmatch(word):
                    labels[row].add(word)
        if any(labels[row] != labels[firsts[row]] for row in labels):
            return None
        stored = [text for name in shown_names - {self._column.name} for text in _stored_texts(varied[name])]
        return [*stored, _spread(firsts, lambda row: " ".join(labels[row]))]

    def _values(self) -> pl.Series:
        """For each row, a hash of the values that the cells have read so far."""
        return self._hashed([self._frame[name] for name in self._read])

    def _likeness(self) -> pl.Series:
        """For each row, a hash of what decides on its labels: its plain values, and outlines of the varied ones."""
        varied = self._varied_names()
        return self._hashed(
            [_outline(self._frame[name]) if name in varied else self._frame[name] for name in self._read]
        )

    def _varied_names(self) -> list[str]:
        """The values read that are quantities, or that would make too many combinations to draw."""
        for name in sorted(self._read - self._is_varied.keys(), key=self._variety):
            values = self._frame[name]
            plain = [self._frame[other] for other, is_varied in self._is_varied.items() if not is_varied]
            self._is_varied[name] = _is_quantity(values) or self._hashed([*plain, values]).n_unique() > MOST_DRAWN
        return [name for name, is_varied in self._is_varied.items() if is_varied]

    def _variety(self, name: str) -> tuple[int, str]:
        """Sorts the columns with few distinct values first, as metrics and statuses have. Those get labels."""
        return (0 if _is_quantity(self._frame[name]) else self._frame[name].n_unique(), name)

    def _hashed(self, columns: list[pl.Series]) -> pl.Series:
        total = np.zeros(len(self._frame), np.uint64)
        for seed, values in enumerate(columns):
            codes = values.to_physical() if _is_text(values) else values
            total += codes.hash(seed).to_numpy()
        return pl.Series("group", total)

    def _draw_groups(self, groups: Callable[[], pl.Series]) -> pl.Series:
        """Draw the first row of each group, and return for each row the number of that first row."""
        while True:
            known = len(self._read)
            firsts = groups().to_frame().with_row_index().select(pl.first("index").over("group")).to_series()
            self._draw(firsts.unique().to_list())
            if len(self._read) == known:  # Otherwise some cell has read a further value, which may split the groups.
                return firsts

    def _draw(self, rows: list[int]) -> None:
        new = list(set(rows) - self._drawn.keys())
        for number, row in zip(new, self._frame[new].iter_rows(named=True), strict=True):
            self._drawn[number] = self._column.draw(_WatchedRow(row, self._read))


def _spread(firsts: pl.Series, text_of: Callable[[int], str]) -> pl.Series:
    """For each row, the text of the first row of its group."""
    return firsts.replace_strict({row: text_of(row) for row in firsts.unique()}, return_dtype=pl.String)


def _is_text(values: pl.Series) -> bool:
    return values.dtype in (pl.String, pl.Categorical, pl.Enum)


def _is_quantity(values: pl.Series) -> bool:
    return values.dtype.is_numeric() or values.dtype.is_temporal()


def _outline(values: pl.Series) -> pl.Series:
    """As much of a value as decides on a label: whether it is there, and a number's prefix, such as M, or being 1."""
    if values.dtype.is_float():
        return (values.abs().log10() / 3).floor()
    return values.clip(0, 2) if values.dtype.is_integer() else values.is_null()


def _stored_texts(values: pl.Series) -> list[pl.Series]:
    """The values, if they can be searched as text. A stored fraction cannot, since it has digits that nobody sees."""
    if values.dtype == pl.List and not cast(pl.List, values.dtype).inner.is_nested():
        return [values.cast(pl.List(pl.String)).list.join(", ")]
    return [values] if _is_shown_as_stored(values) or values.dtype == pl.Boolean else []


def _is_shown_as_stored(values: pl.Series) -> bool:
    return _is_text(values) or values.dtype.is_integer() or values.dtype in (pl.Datetime, pl.Date)
