"""Which way is better for a metric whose file does not say, judged by its unit and the words of its name."""

import re
from functools import lru_cache

from benchlake.models.records import Better
from benchlake.models.unit_spellings import TIME_SHARE, conversion, split_unit
from benchlake.models.units import is_rate

_MISHAPS = ("errors", "failures", "misses", "drops", "retransmits", "timeouts", "retries", "faults")
_DIRECTION_WORDS: dict[str, Better] = {
    **dict.fromkeys(("time", "latency", "duration", "memory", "size", "allocs", "allocations"), "lower"),
    **dict.fromkeys((*_MISHAPS, "error", "failure", "loss", "miss"), "lower"),
    **dict.fromkeys(("throughput", "bandwidth", "speed", "speedup", "accuracy", "hits"), "higher"),
}
# What a unit spends, as in `cycles` or `cycles/B`. `mb` is not converted, but is a size whether of bits or of bytes.
_RESOURCE_UNIT = re.compile(r"s|[kmgt]?i?b|bits|cycles|clocks|clks|instructions|[kmu]?[jw]", re.IGNORECASE)
# Rates that do not say what they count.
_BARE_RATES = ("/s", "1/s", "#/s", "count/s", "counts/s", "events/s", "hz")
_DATA_RATES = ("B/s", "bps")
# `dropped_frames` or `packets_lost` counts what went wrong, wherever the word stands.
_WENT_WRONG = re.compile(
    r"\b(?:dropped|lost|failed|failing|errored|missed|discarded|rejected|refused|aborted|corrupt(?:ed)?|retransmitted"
    r"|retried|timed ?out|throttled|stalled|evicted|leaked|wasted|unsuccessful|alloc(?:ation)? rate)\b"
)
# `rx_drops`, `errors_total` and `error_rate` end in a cost and words that only count it. `error_handling` does not.
_ENDS_IN_COST = re.compile(
    r"\b(?:(?:err|error|fail|failure|drop|discard|retransmit|retransmission|timeout|fault|exception|collision|overrun"
    r"|underrun|overflow|eviction|stall|pause|interrupt|restart|reject|rejection|abort|deadlock|conflict)s?"
    r"|(?:miss|loss|crash|(?:context|ctx) ?switch)(?:es)?|retry|retries|[45]xx)"
    r"(?: (?:total|count|sum|rate|ratio|avg|mean|median|min|max|peak|p\d+|\d+|rx|tx|in|out|per|s|sec|second|minute"
    r"|[fpqrt]ps|packets|pkts|frames|requests|responses|messages|events))*$"
)
# How busy a processor was. Alone, `load` and `usage` may name the work that a test does.
_PROCESSOR_USE = re.compile(r"\bcpu (?:load|usage|use|utili[sz]ation)\b")
# With one of these, the name is that of useful work: `rate_without_drops`, or CSIT's `partial_drop_rate`.
_QUALIFIERS = frozenset({"no", "non", "not", "zero", "partial", "with", "without", "at", "on", "under", "after"})
_WORD = re.compile(r"[45]xx|p\d+|[a-z]+|\d+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")


@lru_cache(maxsize=1024)
def usual_direction(metric: str, unit: str) -> Better | None:
    """Which way is better: by the unit if it has a direction, or else by the name. None if neither says."""
    if is_cost_rate(metric, unit):
        return "lower"
    if better := unit_direction(unit):
        return better
    if not _DIRECTION_WORDS.keys().isdisjoint(_words(f"{metric} {unit}")):
        return named_direction(f"{metric} {unit}")
    if _names_a_cost(metric, unit) or _PROCESSOR_USE.search(" ".join(_words(metric))):
        return "lower"
    return "higher" if is_rate(unit) else None


def is_cost_rate(metric: str, unit: str) -> bool:
    """Whether a rate counts what is spent or goes wrong, as `lost_packets` in `pps` and `gc` in `ms/s` do."""
    if not is_rate(unit) or named_direction(metric) == "higher":
        return False
    base = conversion(unit).base
    return base == TIME_SHARE or _names_a_cost(metric, unit) or _names_a_cost(split_unit(base)[0], unit)


def _names_a_cost(name: str, unit: str) -> bool:
    """True if the name is that of something that went wrong, such as `rx_drops` or `failed_requests`."""
    words = _words(name)
    if not _QUALIFIERS.isdisjoint(words) or any(_DIRECTION_WORDS.get(word) == "higher" for word in words):
        return False
    text = " ".join(words)
    # Mishaps are not counted in bytes: `cache_misses` in `GB/s` is how fast memory is read when the cache misses.
    return bool(_WENT_WRONG.search(text) or (_ENDS_IN_COST.search(text) and conversion(unit).base not in _DATA_RATES))


@lru_cache(maxsize=256)
def unit_direction(unit: str) -> Better | None:
    """Which way is better, by the unit alone. None for `%`, `1/s` and the like.

    Lower is better for what is spent or goes wrong, and higher for work done in a time.
    """
    base = conversion(unit).base
    amount, per = split_unit(base)
    if named := named_direction(amount):
        return named
    if is_rate(base):
        is_unclear = base.lower() in _BARE_RATES or conversion(amount).base == "s"
        return None if is_unclear else "higher"
    # Simulations count their speed in `ns/day`, and processors theirs in `instructions/cycle`.
    if per and (conversion(per).base == "s" or per.lower() in ("cycle", "clock", "clk")):
        return None
    return "lower" if per == "op" or _RESOURCE_UNIT.fullmatch(conversion(amount).base) else None


def named_direction(name: str) -> Better | None:
    """The direction of words such as `latency` or `throughput` in a name, if they agree."""
    found = {_DIRECTION_WORDS[word] for word in _words(name) if word in _DIRECTION_WORDS}
    return found.pop() if len(found) == 1 else None


def _words(name: str) -> list[str]:
    """The words of a name in snake case or camel case, in lower case."""
    return _WORD.findall(_CAMEL_HUMP.sub(" ", name).lower())
