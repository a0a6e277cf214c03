"""The last step of reading any file: names lose their secrets, and parameters are cut to their limits."""

from collections.abc import Sequence

from benchlake.etl.formats.name_parts import NameParts
from benchlake.models import parameters
from benchlake.models.records import Result
from benchlake.models.redaction.addresses import MASK
from benchlake.models.redaction.names import mask_results, masked_name
from benchlake.models.redaction.redactor import Redactor


def clean_results(results: Sequence[Result], known: Redactor) -> None:
    """Clean the names, parameters and suites of one file's results, in place."""
    written_ids = [result.test_id for result in results]
    mask_results(results, known)
    clean_parameters(results, written_ids, known)


def clean_parameters(results: Sequence[Result], written_ids: list[str], known: Redactor) -> None:
    """Mask and bound parameters and suites, in place. `written_ids` are the tests' ids before they were masked."""
    if _are_clean(results, written_ids, known):
        return
    cleaned: dict[str, NameParts] = {}
    for result, written_id in zip(results, written_ids, strict=True):
        if not result.parameters and result.test_id == written_id:
            continue
        if written_id not in cleaned:
            cleaned[written_id] = _clean_parts(result, written_id, known)
        parts = cleaned[written_id]
        result.parameters = parts.parameters
        if parts.suite != result.dimensions.suite:
            result.dimensions = result.dimensions._replace(suite=parts.suite)


def _are_clean(results: Sequence[Result], written_ids: list[str], known: Redactor) -> bool:
    """A quick check of the whole file, which nearly every file passes."""
    # The results of one test often share a dict.
    distinct = {id(result.parameters): result.parameters for result in results if result.parameters}.values()
    pairs = {f"{name}={value}" for own in distinct for name, value in own.items()}
    return (
        [result.test_id for result in results] == written_ids
        and max(map(len, distinct), default=0) <= parameters.MAX_PARAMETERS
        and max(map(len, pairs), default=0) <= parameters.MAX_TEXT_LENGTH
        and not known.may_change("\n".join(pairs))
    )


def _clean_parts(result: Result, written_id: str, known: Redactor) -> NameParts:
    suite = result.dimensions.suite
    pairs = "\n".join(f"{name}={value}" for name, value in result.parameters.items())
    if result.test_id == written_id and not known.may_change(pairs):
        return NameParts(parameters.bounded(result.parameters), suite)

    def mask(text: str, prefix: str = "") -> str:
        # The prefix lets `password=` mark an ordinary word as a secret, as it does in an id.
        masked = masked_name(prefix + text, known)
        masked = masked.removeprefix(prefix) if masked.startswith(prefix) else MASK
        # A piece of a secret is not recognised by itself, but it is missing from the masked id.
        is_piece_of_secret = masked == text and text in written_id and text not in result.test_id
        return MASK if is_piece_of_secret else masked

    masked_parameters = {mask(name): mask(value, f"{name}=") for name, value in result.parameters.items()}
    return NameParts(parameters.bounded(masked_parameters), suite and mask(suite))
