"""A verdict in a few sentences."""

import math

from benchlake.models.causes.functions.finding import Extent, FunctionFinding
from benchlake.models.causes.functions.moves import MovedCost
from benchlake.models.causes.functions.verdict import LEAST_EXPLAINED, Verdict

# A move is mentioned from this share of the cost.
_LEAST_MOVE_MENTIONED = 0.02
# The nearest miss is mentioned from this part of the threshold.
_NEAR_MISS = 0.6
# The share of the function for which a sentence says what change the samples would have shown.
_TYPICAL_SHARE = 0.1
_EXTENTS = {
    Extent.SELF: "",
    Extent.LIBRARIES: " with its library calls",
    Extent.CALLEES: " with its callees",
    Extent.INLINED: " with its callers' own code",
}


def describe(verdict: Verdict, reason: str, cost: str) -> str:
    """`reason` says how the suspect changed, if there is one. `cost` is what was profiled, such as `time`."""
    sentences = _of_suspect(verdict, reason, cost) if verdict.suspect else _of_no_suspect(verdict, cost)
    return " ".join(filter(None, sentences))


def _of_suspect(verdict: Verdict, reason: str, cost: str) -> list[str]:
    first, *others = verdict.changes
    sentences = [f"{_went(verdict, first.finding, cost)}, {_share_of_change(verdict, first.finding)}.", reason]
    if others and others[0].size / verdict.whole_change >= LEAST_EXPLAINED / 2:
        second = others[0].finding
        sentences.append(f"Also, {_went(verdict, second, cost)}, {_share_of_change(verdict, second)}.")
    return sentences


def _of_no_suspect(verdict: Verdict, cost: str) -> list[str]:
    moved = _largest_move(verdict)
    if verdict.changes:
        went = _went(verdict, verdict.changes[0].finding, cost)
        if verdict.has_changed:
            return [
                f"The profiles explain little of this change of {verdict.whole_change:+.1%}, although {went}.",
                moved,
            ]
        return [f"Cost only moved between functions, and the whole is about the same: {went}."]
    if verdict.is_exact:
        return ["No function stands out: the shares are as they were.", moved]
    samples = verdict.noise.fewest_samples * verdict.stacks.clump_size
    sentences = [f"No function stands out beyond the noise of {samples:,.0f} samples.", moved]
    miss = verdict.nearest_miss
    if miss and abs(miss.errors) >= _NEAR_MISS * verdict.threshold:
        sentences.append(f"The samples cannot tell whether it is chance that {_went(verdict, miss, cost)}.")
    return [*sentences, _limit(verdict)]


def _went(verdict: Verdict, finding: FunctionFinding, cost: str) -> str:
    stacks = verdict.stacks
    is_counted = verdict.counted(finding)
    before, after = verdict.shares(is_counted)
    is_leaf = (stacks.leaves[is_counted] == finding.function).all()
    extent = "" if is_leaf else _EXTENTS[finding.extent]
    decimals = 0 if abs(after - before) >= 0.03 else 1
    return (
        f"{stacks.name(finding.function)} went from {before:.{decimals}%} to {after:.{decimals}%} of the {cost}{extent}"
    )


def _share_of_change(verdict: Verdict, finding: FunctionFinding) -> str:
    before, after = verdict.shares(verdict.counted(finding))
    return f"{min(1, (verdict.scale * after - before) / verdict.whole_change):.0%} of the change"


def _largest_move(verdict: Verdict) -> str:
    move: MovedCost | None = max(verdict.moves, key=lambda each: each.share, default=None)
    if move is None or move.share < _LEAST_MOVE_MENTIONED:
        return ""
    source, target = map(verdict.stacks.name, (move.source, move.target))
    return f"Cost only moved from {source} to {target}, as by a rename or inlining."


def _limit(verdict: Verdict) -> str:
    """What the samples would have shown, and the cure if that is too coarse for the measured change."""
    least = verdict.threshold * verdict.noise.typical_error(_TYPICAL_SHARE) / (1 - _TYPICAL_SHARE)
    if verdict.measured_scale and abs(verdict.measured_scale - 1) > 2 * least:
        return (
            "The change is spread over the functions, or lies outside the profile, as a slower machine or a wait does."
        )
    if least >= 1:
        return "That is too few to tell; profile for longer."
    return f"A change under about {math.ceil(least * 100)}% of the total can hide in it; longer profiles show more."
