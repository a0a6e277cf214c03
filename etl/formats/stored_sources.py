"""Reading a result again from the `source` that a lake stores with it."""

from benchlake.etl.formats import plain, read_records
from benchlake.etl.formats.cleaning import clean_parameters
from benchlake.etl.formats.decoding import decode_json
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Origin, Result
from benchlake.models.redaction.addresses import MASK
from benchlake.models.redaction.names import rename_test
from benchlake.models.redaction.redactor import ADDRESSES_ONLY


def read_stored_source(source: str, test_id: str, origin: Origin) -> list[Result]:
    """The result of `test_id`, then any namesakes (`name #2`) that an earlier version stored as one with it.

    Raises UnreadableFileError if the source cannot be read, or has no result of that test.
    """
    results = _read_results(source.encode(), origin)
    own = next((result for result in results if result.test_id == test_id), None)
    # Masking can make two ids equal, and they are then numbered. A source is masked too, but has no such number.
    if own is None and len(results) == 1 and MASK in test_id + results[0].test_id:
        own = results[0]
        rename_test(own, test_id)
    if own is None:
        raise UnreadableFileError(f"it has no result of {test_id}")
    return [own, *(result for result in results if result.test_id.startswith(f"{test_id} #"))]


def _read_results(source: bytes, origin: Origin) -> list[Result]:
    if not source.startswith(b'{"benchlake":'):
        return [record for record in read_records(source, origin) if isinstance(record, Result)]
    # Read as a file, the rows that an earlier version joined could be parted or refused.
    result = plain.read_source(decode_json(source), origin)
    clean_parameters([result], [result.test_id], ADDRESSES_ONLY)
    return [result]
