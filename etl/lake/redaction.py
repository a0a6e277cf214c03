"""Taking secrets out of the rows and the manifest of a run."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from benchlake.etl.lake.manifest import Manifest
from benchlake.models.redaction.addresses import without_credentials
from benchlake.models.redaction.redactor import ADDRESSES_ONLY, Redactor, assigned_secrets, redactor_for

# They tie a row to its run, its file and its other rows. They are cleaned before they are first used, never in a write.
IDENTIFYING_COLUMNS = ("build", "test_id", "result_id", "testbed", "source_key")
_JSON_COLUMNS = ("source", "environment", "parameters", "other_labels")
# Secret values are masked only in these. The other columns name things, and lose only the credentials of addresses.
_FREE_TEXT_COLUMNS = ("message", "damage", "repository", "rejected", "commit_subject", *_JSON_COLUMNS)


def redacted_table(table: pa.Table) -> pa.Table:
    """The rows without secrets, but for IDENTIFYING_COLUMNS: the same object, if they have none."""
    texts = _texts_of(table)
    return _redacted_with(_redactor_of(_secret_values(table, texts), texts), table, texts)


def redacted_by_parts(table: pa.Table, spans: Iterable[range]) -> pa.Table:
    """The rows without secrets, as if each of these consecutive spans were passed to `redacted_table` alone."""
    texts = _texts_of(table)
    values = _secret_values(table, texts)
    redactor = _redactor_of(values, texts)
    # Unless some rows say what is a secret, every span has the same redactor, and one pass does for all.
    if values == redactor.values == redactor_for(os.environ).values:
        return _redacted_with(redactor, table, texts)
    # A slice would still hold the other rows' texts.
    return pa.concat_tables([table[:0], *(redacted_table(table.take(np.array(span))) for span in spans)])


def _texts_of(table: pa.Table) -> dict[str, str]:
    return {name: _text_in(table[name]) for name in table.column_names}


def _redacted_with(redactor: Redactor, table: pa.Table, texts: dict[str, str]) -> pa.Table:
    for name, text in texts.items():
        if name in IDENTIFYING_COLUMNS:
            continue
        column_redactor = redactor if name in _FREE_TEXT_COLUMNS else ADDRESSES_ONLY
        may_have_login = name in ("repository", "source") and ("@" in text or "?" in text)
        if may_have_login or column_redactor.may_change(text):
            table = _with_cleaned(table, name, partial(_redacted_cell, column_redactor, name))
    return table


def renamed_table(table: pa.Table, renamers: Mapping[str, Callable[[str], str]]) -> pa.Table:
    """The rows with each of these columns passed through its function: the same object, if that changes nothing."""
    for name in renamers.keys() & set(table.column_names):
        table = _with_cleaned(table, name, renamers[name])
    return table


def _with_cleaned(table: pa.Table, name: str, clean: Callable[[str], str]) -> pa.Table:
    """The table with `clean` applied to each text of one column: the same object, if that changes nothing."""
    clean = cache(clean)
    chunks = [_mapped(chunk, clean) for chunk in table[name].chunks]
    if all(new is None for new in chunks):
        return table
    chunks = [old if new is None else new for old, new in zip(table[name].chunks, chunks, strict=True)]
    return table.set_column(table.column_names.index(name), table.field(name), pa.chunked_array(chunks))


def redacted_manifest(manifest: Manifest) -> Manifest:
    """A copy, without secrets in the causes of rejections and the reason for a withdrawal."""
    if not manifest.withdrawn and not any(source.rejected for source in manifest.sources.values()):
        return replace(manifest)
    redactor = redactor_for(os.environ)
    sources = {
        key: replace(source, rejected=redactor.text(source.rejected)) if source.rejected else source
        for key, source in manifest.sources.items()
    }
    return replace(manifest, sources=sources, withdrawn=manifest.withdrawn and redactor.text(manifest.withdrawn))


def _secret_values(table: pa.Table, texts: dict[str, str]) -> frozenset[str]:
    """The values of this process's secret variables, and the secrets in the rows' repositories and messages."""

    def cells(column: str, sign: str) -> list[str]:
        return table[column].drop_null().unique().to_pylist() if sign in texts.get(column, "") else []

    values = redactor_for(os.environ, cells("repository", "@")).values
    return values | set(assigned_secrets("\n".join(cells("message", "="))))


def _redactor_of(values: frozenset[str], texts: dict[str, str]) -> Redactor:
    """A redactor for those of the values that are secrets in a table with these texts."""
    if not values:
        return ADDRESSES_ONLY
    # A password that is also the name of a test or a testbed is an ordinary word here.
    names = ADDRESSES_ONLY.text(" ".join(text for name, text in texts.items() if name not in _FREE_TEXT_COLUMNS))
    return Redactor(value for value in values if value not in names)


def _redacted_cell(redactor: Redactor, column: str, text: str) -> str:
    if column in _JSON_COLUMNS and text.startswith(("{", "[")):
        return redactor.json(text)
    return redactor.text(without_credentials(text) if column == "repository" else text)


def _text_in(column: pa.ChunkedArray) -> str:
    """All of a column's text, end to end. Searching that is far quicker than looking at each cell."""
    return b"".join(buffer for chunk in column.chunks for buffer in _text_buffers(chunk)).decode(errors="replace")


def _text_buffers(array: pa.Array) -> Iterator[pa.Buffer]:
    """The buffers that hold an array's characters, at any depth of nesting."""
    if isinstance(array, pa.StringArray | pa.LargeStringArray | pa.StringViewArray):
        yield from filter(None, array.buffers()[1 if isinstance(array, pa.StringViewArray) else 2 :])
    elif isinstance(array, pa.DictionaryArray):
        yield from _text_buffers(array.dictionary)
    elif isinstance(array, pa.ListArray | pa.LargeListArray):
        yield from _text_buffers(array.values)
    elif isinstance(array, pa.StructArray):
        for field in array.flatten():
            yield from _text_buffers(field)


def _mapped(array: pa.Array, clean: Callable[[str], str]) -> pa.Array | None:
    """The array with `clean` applied to each text in it, or None if that changes nothing."""
    if isinstance(array, pa.DictionaryArray):  # Parquet stores the whole dictionary, with the entries that no row uses
        dictionary = _mapped(array.dictionary, clean)
        return None if dictionary is None else pa.DictionaryArray.from_arrays(array.indices, dictionary)

    def cleaned(value: object) -> object:
        if isinstance(value, list):
            return [cleaned(item) for item in value]
        if isinstance(value, dict):
            return {name: cleaned(item) for name, item in value.items()}
        return clean(value) if isinstance(value, str) else value

    before = array.to_pylist()
    after = cleaned(before)
    return None if after == before else pa.array(after, array.type)
