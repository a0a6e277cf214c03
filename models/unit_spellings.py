"""Reading a unit as people and tools spell it."""

import re
from functools import lru_cache
from typing import NamedTuple


class Conversion(NamedTuple):
    """How to bring a value into the unit `base`: multiply it, and then divide it.

    Small units divide, because 1e6 is exact in binary and 1e-6 is not.
    """

    base: str
    multiplier: float = 1.0
    divisor: float = 1.0


def _spellings(names: str, base: str, multiplier: float = 1.0, divisor: float = 1.0) -> dict[str, Conversion]:
    """The same conversion for each of these names, which spaces separate."""
    return dict.fromkeys(names.split(), Conversion(base, multiplier, divisor))


def _with_plurals(names: str) -> str:
    return " ".join(f"{name} {name}s" for name in names.split())


# These tables are in lower case, and match in any case. A lone `m` or `d` may be something other than a time.
_TIMES = {
    **_spellings("ps " + _with_plurals("psec picosecond"), "s", divisor=1e12),
    **_spellings("ns nanos " + _with_plurals("nsec nanosec nanosecond"), "s", divisor=1e9),
    **_spellings("us micros " + _with_plurals("usec microsec microsecond"), "s", divisor=1e6),
    **_spellings("ms millis " + _with_plurals("msec millisec millisecond"), "s", divisor=1e3),
    **_spellings("s " + _with_plurals("sec second"), "s"),
    **_spellings(_with_plurals("min minute"), "s", 60.0),
    **_spellings("h " + _with_plurals("hr hour"), "s", 3600.0),
    **_spellings(_with_plurals("day"), "s", 86400.0),
}
_OPERATIONS = _with_plurals("op operation iter iteration call loop run") + " it"
# What is counted, with the base unit of so many a second.
_RATE_NUMERATORS = {
    **_spellings(_OPERATIONS, "ops/s"),
    **_spellings(_with_plurals("item elem element"), "items/s"),
    **_spellings(_with_plurals("bit"), "bps"),
    **_spellings(_with_plurals("packet pkt"), "pps"),
    **_spellings(_with_plurals("connection conn"), "cps"),
    **_spellings(_with_plurals("request req"), "rps"),
    **_spellings("query queries", "qps"),
    **_spellings(_with_plurals("frame"), "fps"),
    **_spellings(_with_plurals("flop"), "flops"),
}
# What a cost is counted for, with its one spelling.
_COST_DENOMINATORS = {
    **_spellings(_with_plurals("request req"), "req"),
    **_spellings(_with_plurals("packet pkt"), "packet"),
    **_spellings(_with_plurals("connection conn"), "conn"),
    **_spellings(_with_plurals("message msg"), "msg"),
    **_spellings(_with_plurals("token tok"), "token"),
    **_spellings("query queries", "query"),
    **{f"{name}{ending}": Conversion(name) for name in ("item", "frame", "row") for ending in ("", "s")},
}
TIME_SHARE = "s/s"
"""The base unit of the time that something takes out of each second."""
NAMED_RATES = ("pps", "cps", "rps", "bps", "qps", "tps", "fps", "iops", "flops", "Hz")
_RATES = {name.lower(): Conversion(name) for name in NAMED_RATES}
_BYTES = _spellings("byte bytes", "B")

# Nothing is counted in thousandths, so `mpps` and `mbit` are millions too.
_PREFIX_NAMES = {
    1e3: "k kilo",
    1e6: "m mega",
    1e9: "g giga",
    1e12: "t tera",
    2.0**10: "ki kibi",
    2.0**20: "mi mebi",
    2.0**30: "gi gibi",
    2.0**40: "ti tebi",
}
_PREFIXES = {"": 1.0} | {name: size for size, names in _PREFIX_NAMES.items() for name in names.split()}

# These match only in this case: `B` is a byte and `b` a bit, and `mb` or `mB` could be either.
_SYMBOL_PREFIXES = {
    name: _PREFIXES[name.lower()] for name in ("", "k", "K", "M", "G", "T", "Ki", "ki", "Mi", "Gi", "Ti")
}
_BYTE_SYMBOLS = {f"{prefix}B": Conversion("B", size) for prefix, size in _SYMBOL_PREFIXES.items()}
_BIT_SYMBOLS = {f"{prefix}b": Conversion("bps", size) for prefix, size in _SYMBOL_PREFIXES.items()}
_BYTE_RATES = {f"{symbol}ps": Conversion("B/s", each.multiplier) for symbol, each in _BYTE_SYMBOLS.items()}
# Samples a second, as signal processing writes them. In any other case, `ms/s` is a share of time.
_SAMPLE_RATES = {f"{prefix}S/s": Conversion("samples/s", _SYMBOL_PREFIXES[prefix]) for prefix in "kMG"}
# In lower case these would be misread: `MBps` as megabits, and `mHz` as megahertz.
_CASE_SENSITIVE_RATE = re.compile(r".*B(?:ps|PS)|mHz")

_PER = re.compile(r"\s*/\s*|(?:^|[\s_-]+)per[\s_-]+", re.IGNORECASE)
_MICRO = str.maketrans(dict.fromkeys("\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}", "u"))


@lru_cache(maxsize=1024)
def conversion(unit: str) -> Conversion:
    """How to bring a value into its base unit. An unknown unit is its own base."""
    amount, per = split_unit(unit)
    if unit in _SAMPLE_RATES:
        return _SAMPLE_RATES[unit]
    if per is None:
        found = _time(amount) or _size(amount) or _named_rate(amount)
    elif period := _time(per):
        found = _rate(amount, period)
    else:
        found = _cost(amount, per)
    return found or Conversion(unit)


def split_unit(unit: str) -> tuple[str, str | None]:
    """What is measured and per what: `MB per second` gives `MB` and `second`, and `MB` gives `MB` and None."""
    amount, *per = _PER.split(unit.strip(), maxsplit=1)
    return amount, per[0] if per else None


def _time(text: str) -> Conversion | None:
    return _TIMES.get(text.translate(_MICRO).lower())


def _size(text: str) -> Conversion | None:
    return _BYTE_SYMBOLS.get(text) or _prefixed(text, _BYTES)


def _named_rate(text: str) -> Conversion | None:
    return _BYTE_RATES.get(text) if _CASE_SENSITIVE_RATE.fullmatch(text) else _prefixed(text, _RATES)


def _cost(amount: str, per: str) -> Conversion | None:
    """A time or a size for each of something: `ms/op` is in `s`, and `ms/request` in `s/req`."""
    spent = _time(amount) or _size(amount)
    if not spent or not per:
        return None
    if per.lower() in _OPERATIONS.split():
        return spent
    each = _size(per) or _COST_DENOMINATORS.get(per.lower()) or Conversion(per)
    return Conversion(f"{spent.base}/{each.base}", spent.multiplier, spent.divisor * each.multiplier)


def _rate(amount: str, period: Conversion) -> Conversion | None:
    """The conversion of an amount in a period to that amount a second.

    A time in any period but a second, such as `ns/day`, has none.
    """
    if time := _time(amount):
        return time._replace(base=TIME_SHARE) if period == Conversion("s") else None
    if size := _size(amount):
        counted = Conversion("B/s", size.multiplier)
    else:
        counted = _BIT_SYMBOLS.get(amount) or _prefixed(amount, _RATE_NUMERATORS) or Conversion(f"{amount}/s")
    return Conversion(counted.base, counted.multiplier * period.divisor, period.multiplier)


def _prefixed(text: str, names: dict[str, Conversion]) -> Conversion | None:
    """The conversion for one of these names, perhaps after a prefix such as `k` or `mega`."""
    text = text.lower()
    for prefix, size in _PREFIXES.items():
        if text.startswith(prefix) and (found := names.get(text.removeprefix(prefix).lstrip())):
            return Conversion(found.base, size)
    return None
