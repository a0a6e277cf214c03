"""The two sides of /comparisons, and the drawer in which they are chosen."""

from collections.abc import Sequence
from dataclasses import replace

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.request import Request
from benchlake.etl.queries.comparisons import default_question, side_texts
from benchlake.etl.queries.comparisons.side_choices import side_choices
from benchlake.etl.queries.facets import facets
from benchlake.etl.queries.parameter_menus import ANY_PARAMETER
from benchlake.etl.queries.releases.versions import VERSION_KEYS
from benchlake.etl.queries.trends.series import Row
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.parameter_index import parameter_index
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.dimension import Aspect
from benchlake.models.dimensions import (
    keys_of,
    label_of,
)
from benchlake.models.errors import UsageError
from benchlake.models.selection import TIME_KEYS, Selection, split_pairs
from benchlake.models.versions import short_version

Pairs = list[tuple[str, str]]
Sides = dict[str, Pairs]

SIDE_LABELS = {"ref": "Reference", "cmp": "Compared"}
DATE_KEYS = tuple(f"{side}.{bound}" for side in SIDE_LABELS for bound in TIME_KEYS)
"""What the date inputs put in the address."""
_PICKS = (
    *("release", "dut_version", "commit", "build", "dates", "testbed", "host"),
    *keys_of(Aspect.SETUP),
    ANY_PARAMETER,
    "metric",
    *keys_of(Aspect.SUBJECT),
    *(key for key in keys_of(Aspect.LOCATION) if key != "testbed"),
    "test",
    *keys_of(Aspect.METHOD),
    *("tag", "job", "branch"),
)
"""The tabs of the drawer, in their order."""
_PICKER_TABLE = ("values.q", "values.sort", "values.page")
# Each of these says when, so choosing one drops the others.
_MOMENTS = ({"release"}, *({key} for key in VERSION_KEYS), set(TIME_KEYS))


def read_sides(snapshot: Snapshot, request: Request, where: Selection) -> tuple[Request, Sides]:
    """The sides in the address or else the default ones, and the request with its date inputs moved into them."""
    sides = {side: _spelled_as_offered(snapshot, split_pairs(request.get_all(side))) for side in SIDE_LABELS}
    if not any(sides.values()):
        try:
            question = default_question(snapshot, where)
        except UsageError:
            pass  # The page says so, and still lets the reader choose.
        else:
            sides = {"ref": split_pairs(side_texts(question.ref)), "cmp": split_pairs(side_texts(question.cmp))}
    for key in filter(request.get, DATE_KEYS):
        side, bound = key.split(".")
        sides[side] = _chosen(sides[side], [(bound, request.get(key))])
        request = _with_sides(request.without(key), sides)
    return request, sides


def texts(pairs: Pairs) -> list[str]:
    return [f"{key}={value}" for key, value in pairs]


def sides_bar(request: Request, sides: Sides, *options: Child) -> Child:
    first = _offered(request.snapshot)[0]

    def chip(side: str, pair: tuple[str, str]) -> Child:
        rest = _link(request, sides | {side: [other for other in sides[side] if other != pair]})
        pick = "dates" if pair[0] in TIME_KEYS else pair[0] if pair[0] in _picks(request.snapshot) else first
        name = el(
            "a",
            el("span", label_of(pair[0]), cls="muted"),
            " ",
            short_version(pair[1]),
            href=request.link(pick=pick, row=None),
        )
        return el("span", name, el("a", kit.icon("close"), href=rest, aria_label=f"Remove {pair[1]}"), cls="chip")

    def box(side: str) -> Child:
        chips = [chip(side, pair) for pair in sides[side]] or el("span", "Everything else", cls="muted")
        return el("div", el("b", SIDE_LABELS[side]), chips, cls=f"row side {side}")

    swapped = _link(request, {"ref": sides["cmp"], "cmp": sides["ref"]})
    swap = el("a", "⇄ Swap", href=swapped, cls="button quiet", aria_label="Swap sides")
    choose = kit.button("Choose sides", request.link(pick=first, row=None))
    return el("div", box("ref"), swap, box("cmp"), choose, el("span", cls="spacer"), options, cls="row sides")


def picker(snapshot: Snapshot, request: Request, sides: Sides, where: Selection) -> Child:
    if not request.get("pick"):
        return None
    picks = {name.lower(): name for name in _picks(snapshot)}
    key = picks[request.choice("pick", picks)]
    fresh = request.without(*_PICKER_TABLE)
    menus = facets(snapshot, where, [ANY_PARAMETER])
    varying = {key, *_offered(snapshot), *(name for name, options in menus.items() if len(options) > 1)}
    offered = [name for name in picks.values() if name in varying]
    names = [el("a", label_of(name), href=fresh.link(pick=name), aria_current=name == key or None) for name in offered]
    short = {side: texts([(name, short_version(value)) for name, value in pairs]) for side, pairs in sides.items()}
    chosen = kit.facts({SIDE_LABELS[side]: ", ".join(words) or "everything else" for side, words in short.items()})
    body = _dates(sides) if key == "dates" else _values(snapshot, request, sides, where, key)
    return kit.drawer(fresh, "pick", "Choose sides", chosen, el("nav", names, cls="tabs picks"), body, wide=True)


def _spelled_as_offered(snapshot: Snapshot, pairs: Pairs) -> Pairs:
    """The pairs with each parameter's key in the letter case of its tab, so that its buttons show what is chosen."""
    known = parameter_index(snapshot)
    return [(known[key.lower()].key if key.lower() in known else key, value) for key, value in pairs]


@per_snapshot
def _picks(snapshot: Snapshot) -> list[str]:
    """_PICKS, with all of this lake's parameters in their place."""
    parameter_keys = [parameter.key for parameter in parameter_index(snapshot).values()]
    return [key for pick in _PICKS for key in (parameter_keys if pick == ANY_PARAMETER else [pick])]


@per_snapshot
def _offered(snapshot: Snapshot) -> list[str]:
    """What the lake's results differ in, apart from parameters: those are offered for the filtered tests."""
    varying = {key for key in VERSION_KEYS if snapshot.results[key].drop_nulls().n_unique() > 1}
    varying |= {"dates", *facets(snapshot, Selection())}
    return [name for name in _PICKS if name in varying]


def _values(snapshot: Snapshot, request: Request, sides: Sides, where: Selection, key: str) -> Child:
    def buttons(row: Row) -> Child:
        pairs = [*([("job", row["job"])] if key == "build" else []), (key, row["value"])]
        return el("div", [_side_buttons(request, sides, side, pairs) for side in SIDE_LABELS], cls="side-buttons")

    choices = side_choices(snapshot, where, key)
    if choices.is_empty():
        return el("p", "The results do not differ in this.", cls="muted")
    columns = [
        Column("value", label_of(key), lambda row: short_version(row["value"]), wrap=True),
        Column("job", "Job", wrap=True),
        Column("last_run", "Last run", lambda row: f"{row['last_run']:%Y-%m-%d}"),
        Column("tests", "Tests"),
    ]
    columns = [*(column for column in columns if column.name in choices.columns), Column("value", "Side", buttons)]
    return kit.table(request, choices, columns, name="values", page_size=12)


def _side_buttons(request: Request, sides: Sides, side: str, pairs: Pairs) -> Child:
    own = sides[side]
    (key, value) = pairs[-1]
    is_chosen = all(pair in own for pair in pairs)
    changed = [pair for pair in own if pair not in pairs] if is_chosen else _chosen(own, pairs)
    name = f"{SIDE_LABELS[side]}: {value}"
    href = _link(request, sides | {side: changed})
    style = "button primary" if is_chosen else "button"
    more = None
    if not is_chosen and key in dict(own) and all(pair in own for pair in pairs[:-1]):
        wider = _link(request, sides | {side: [*own, (key, value)]})
        more = el("a", "+", href=wider, title="Add to this side", aria_label=f"Add to {name}", cls="button quiet")
    return [el("a", SIDE_LABELS[side], href=href, cls=style, aria_label=name), more or el("span")]


def _dates(sides: Sides) -> Child:
    def field(side: str, bound: str) -> Child:
        day = dict(sides[side]).get(bound, "")[: len("2026-12-31")]
        name = f"{SIDE_LABELS[side]} {bound}"
        return [bound, el("QueryInput", name=f"{side}.{bound}", value=day, type="date", aria_label=name)]

    return kit.facts(
        {label: kit.row([field(side, bound) for bound in TIME_KEYS]) for side, label in SIDE_LABELS.items()}
    )


def _chosen(side: Pairs, pairs: Sequence[tuple[str, str]]) -> Pairs:
    """The side with these keys set anew."""
    dropped = {key for key, _ in pairs}
    if any(dropped & moment for moment in _MOMENTS):
        dropped = dropped.union(*(moment for moment in _MOMENTS if not dropped & moment))
        dropped |= {"job"} if "build" in dict(side) else set()
    return [*(pair for pair in side if pair[0] not in dropped), *pairs]


def _with_sides(request: Request, sides: Sides) -> Request:
    pairs = [(side, text) for side in SIDE_LABELS for text in texts(sides[side])]
    return replace(request, pairs=(*pairs, *request.without(*SIDE_LABELS).pairs))


def _link(request: Request, sides: Sides) -> str:
    return _with_sides(request, sides).link(row=None, page=None)
