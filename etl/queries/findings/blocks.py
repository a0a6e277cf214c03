"""Blocks whose finding is gone although nothing has cleared it. They last until someone lifts them."""

from collections.abc import Iterator, Sequence
from urllib.parse import parse_qsl

import polars as pl

from benchlake.etl.queries.comparisons import Comparison
from benchlake.etl.queries.comparisons.keys import HALF_KEY_LENGTH, TEST_KEY_LENGTH, key_parts
from benchlake.etl.queries.comparisons.version_names import VERSION_PAIR
from benchlake.etl.queries.findings.finding import FAILED, UNJUDGED, VANISHED, Finding
from benchlake.etl.triage.signoffs import ACCEPTED, BLOCKS, Decision, SignoffRecord
from benchlake.models.comparison import TOO_FEW, WORSE

_PREFIX = "blocked earlier: "
_DETAIL = "The results no longer show it, but it has not been cleared by measuring another version."


def with_lasting_blocks(
    comparison: Comparison, findings: Sequence[Finding], records: Sequence[SignoffRecord]
) -> list[Finding]:
    """The findings, after one more for each block on a regression or a failure that none of them stands for."""
    found = []
    for block, anchors in _blocks(records):
        present = [each.anchors["anchor"] for each in findings if each.verdict == block.verdict]
        if any(own.is_in(anchors).any() for own in present):
            continue
        if block.verdict == WORSE:
            left = _uncleared_rows(comparison, block, anchors)
            tests = len({key[:TEST_KEY_LENGTH] for key in left})
        else:
            left = _vanished_tests(findings, anchors) if _is_of_same_side(comparison, block) else []
            tests = len(left)
        if left:
            own = pl.DataFrame({"anchor": sorted(left)})
            own = own.select(versions=pl.lit(block.versions[0]), anchor="anchor", size=pl.lit(None, pl.Float64))
            title = _PREFIX + block.title.removeprefix(_PREFIX)
            found.append(Finding(verdict=block.verdict, title=title, anchors=own, tests=tests, detail=_DETAIL))
    blocked = {anchor for each in found for anchor in each.anchors["anchor"]}
    # Blocked rows that have lost their verdict would otherwise be listed twice.
    others = [each for each in findings if each.verdict != UNJUDGED or not blocked.issuperset(each.anchors["anchor"])]
    return [*found, *others]


def _blocks(records: Sequence[SignoffRecord]) -> Iterator[tuple[Decision, list[str]]]:
    """Each block that later decisions have mostly left alone, with the anchors that are still its own."""
    decided: set[str] = set()
    for record in reversed(records):
        if not isinstance(record, Decision) or record.verdict not in (WORSE, FAILED):
            continue
        # One that was lifted in this state stays listed, so that the record has the reason.
        is_lifted = record.status == ACCEPTED and record.title.startswith(_PREFIX)
        anchors = [anchor for anchor in record.anchors if anchor not in decided]
        if (record.status == BLOCKS or is_lifted) and 2 * len(anchors) >= len(record.anchors):
            yield record, anchors
        decided.update(record.anchors)


def _uncleared_rows(comparison: Comparison, block: Decision, keys: list[str]) -> list[str]:
    """The blocked rows that are still of the same versions, have too few runs, or were not measured again."""
    rows = comparison.rows.filter(pl.col("key").is_in(keys)).select("key", "verdict", versions=VERSION_PAIR)
    left = rows.filter(pl.col("versions").is_in(block.versions) | (pl.col("verdict") == TOO_FEW))["key"].to_list()
    if (unmeasured := set(keys).difference(rows["key"])) and _is_of_same_side(comparison, block):
        ref = comparison.sides[0]
        of_tests, of_measures = key_parts(comparison.snapshot, ref.tests, ref.series)
        in_reference = set(of_tests + of_measures)
        left += [key for key in unmeasured if key[:HALF_KEY_LENGTH] in in_reference]
    return left


def _vanished_tests(findings: Sequence[Finding], anchors: list[str]) -> list[str]:
    vanished = {anchor for each in findings if each.verdict == VANISHED for anchor in each.anchors["anchor"]}
    return list(vanished.intersection(anchors))


def _is_of_same_side(comparison: Comparison, block: Decision) -> bool:
    """True if the block was made with the same compared side, such as one release through all its versions."""
    then, now = (
        {value.casefold() for key, value in pairs if key == "cmp"}
        for pairs in (parse_qsl(block.address), comparison.question.pairs)
    )
    return then == now
