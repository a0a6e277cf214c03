"""The two sides of /comparisons, and the drawer in which they are chosen."""

from collections.abc import Sequence
from dataclasses import replace

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.links import ViewLink
from benchlake.dash_app.request import Request
from benchlake.etl.queries.comparisons import Question, default_question, side_texts
from benchlake.etl.queries.comparisons.question import is_side_branch
from benchlake.etl.queries.comparisons.side_choices import side_choices
from benchlake.etl.queries.facets import facets
from benchlake.etl.queries.parameter_menus import ANY_PARAMETER
from benchlake.etl.queries.releases.versions import VERSION_KEYS
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.parameter_index import parameter_index
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.dimension import Aspect
from benchlake.models.dimensions import (
    keys_of,
    label_of,
)
from benchlake.models.errors import UsageError
from benchlake.models.history.streams import MAIN_BRANCHES
from benchlake.models.rows import Row
from benchlake.models.selection import TIME_KEYS, Selection, parse_bound, split_pairs
from benchlake.models.versions import short_version

FilterPairs = list[tuple[str, str]]
"""The keys and values that choose one side's results."""
SideFilters = dict[str, FilterPairs]
"""The filters of `ref` and of `cmp`."""

SIDE_LABELS = {"ref": "Reference", "cmp": "Compared"}
DATE_KEYS = tuple(f"{side}.{bound}" for side in SIDE_LABELS for bound in TIME_KEYS)
"""What the date inputs put in the address."""
_NO_DATE = "any"
"""What a cleared date input puts there. The date may be a part of its side by then, which an absent key would leave."""
_TAB_ORDER = (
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
_PICKER_TABLE_KEYS = ("values.q", "values.sort", "values.page")
# A side keeps only one of these groups of keys: choosing a key from one drops those of the others.
_WAYS_TO_SAY_WHEN = ({"release"}, *({key} for key in VERSION_KEYS), set(TIME_KEYS))


def read_sides(snapshot: Snapshot, request: Request, where: Selection) -> tuple[Request, SideFilters]:
    """The request and its two sides: those in the address, or else the default ones.

    Values of the date inputs become filters of their side, in the returned request too.
    """
    sides = {side: _spelled_as_offered(snapshot, split_pairs(request.get_all(side))) for side in SIDE_LABELS}
    if not any(sides.values()):
        try:
            question = default_question(snapshot, where)
        except UsageError:
            pass  # The page says so, and still lets the reader choose.
        else:
            sides = _sides_of(question)
    elif not sides["ref"] and is_side_branch([value for key, value in sides["cmp"] if key == "branch"]):
        sides["ref"] = [("branch", MAIN_BRANCHES[0])]
    for key in filter(request.get, DATE_KEYS):
        side, bound = key.split(".")
        if request.get(key) == _NO_DATE:
            sides[side] = [pair for pair in sides[side] if pair[0] != bound]
        else:
            parse_bound(request.get(key), bound)  # A wrong date is left out, and stays in its field to be corrected.
            sides[side] = _with_filters(sides[side], [(bound, request.get(key))])
        request = _with_sides(request.without(key), sides)
    return request, sides


def pair_texts(pairs: FilterPairs) -> list[str]:
    """Each pair as `key=value`."""
    return [f"{key}={value}" for key, value in pairs]


def link_to_question(request: Request, question: Question) -> str:
    """A link to this view with the question's sides."""
    return _link_to_sides(request, _sides_of(question), *SIDE_LABELS)


def _sides_of(question: Question) -> SideFilters:
    return {"ref": split_pairs(side_texts(question.ref)), "cmp": split_pairs(side_texts(question.cmp))}


def sides_bar(request: Request, sides: SideFilters, *options: Child) -> Child:
    """Both sides as removable chips, the buttons that swap and choose them, and then `options`."""
    first_tab = _varying_tabs(request.snapshot)[0]

    def tab_of(key: str) -> str:
        if key in TIME_KEYS:
            return "dates"
        return key if key in _all_tabs(request.snapshot) else first_tab

    def opener(tab: str, *text: Child, cls: str | None = None) -> Child:
        # Default sides are spelled out, so that clicks in the drawer have something to change while an answer is late.
        href = _with_sides(request, sides).link(pick=tab, row=None, **dict.fromkeys(_PICKER_TABLE_KEYS))
        is_open = request.get("pick") == tab
        return el(html.A, text, href=href, cls=cls, aria_current=is_open or None, in_report=kit.InReport.NEVER)

    def chip(side: str, pair: tuple[str, str]) -> Child:
        key, value = pair
        label = el(html.Span, label_of(key), cls="muted")
        name = opener(tab_of(key), label, " ", short_version(value))
        without_pair = _link_to_sides(request, sides | {side: [other for other in sides[side] if other != pair]})
        remove = el(html.A, kit.icon("close"), href=without_pair, aria_label=f"Remove {value}")
        return el(html.Span, name, remove, cls="chip")

    def box(side: str) -> Child:
        chips = [chip(side, pair) for pair in sides[side]] or el(html.Span, "Everything else", cls="muted")
        return el(html.Div, el(html.B, SIDE_LABELS[side]), chips, cls=f"row side {side}")

    swapped = _link_to_sides(request, {"ref": sides["cmp"], "cmp": sides["ref"]}, *SIDE_LABELS)
    swap = el(
        html.A,
        "⇄ Swap",
        href=swapped,
        cls="button quiet",
        aria_label="Swap sides",
        data_steps=True,
        in_report=kit.InReport.NEVER,
    )
    choose = opener(first_tab, "Choose sides", cls="button")
    boxes = [box("ref"), swap if sides["ref"] != sides["cmp"] else None, box("cmp")]
    return el(html.Div, boxes, choose, el(html.Span, cls="spacer"), options, cls="row sides")


def picker_drawer(snapshot: Snapshot, request: Request, sides: SideFilters, where: Selection) -> Child:
    """The drawer in which sides are chosen, open at the tab that `pick` names; None without `pick`."""
    if not request.get("pick"):
        return None
    tabs = {name.lower(): name for name in _all_tabs(snapshot)}
    key = tabs[request.choice("pick", tabs)]
    no_table_state = dict.fromkeys(_PICKER_TABLE_KEYS)
    menus = facets(snapshot, where, [ANY_PARAMETER])
    varying = {key, *_varying_tabs(snapshot), *(name for name, options in menus.items() if len(options) > 1)}
    offered = [name for name in tabs.values() if name in varying]
    tab_links = [
        el(html.A, label_of(name), href=request.link(pick=name, **no_table_state), aria_current=name == key or None)
        for name in offered
    ]
    short = {side: pair_texts([(name, short_version(value)) for name, value in pairs]) for side, pairs in sides.items()}
    chosen = kit.facts({SIDE_LABELS[side]: ", ".join(words) or "everything else" for side, words in short.items()})
    body = _date_inputs(request, sides) if key == "dates" else _values_table(snapshot, request, sides, where, key)
    return kit.drawer(
        "pick",
        "Choose sides",
        chosen,
        kit.tab_row(tab_links, "Choose by", "picks"),
        body,
        wide=True,
        own_keys=_PICKER_TABLE_KEYS,
    )


def _spelled_as_offered(snapshot: Snapshot, pairs: FilterPairs) -> FilterPairs:
    """The pairs with each parameter's key in the letter case of its tab, so that its buttons show what is chosen."""
    known = parameter_index(snapshot)
    return [(known[key.lower()].key if key.lower() in known else key, value) for key, value in pairs]


@per_snapshot
def _all_tabs(snapshot: Snapshot) -> list[str]:
    """_TAB_ORDER, with a key for each of this lake's parameters in place of ANY_PARAMETER."""
    parameter_keys = [parameter.key for parameter in parameter_index(snapshot).values()]
    return [key for pick in _TAB_ORDER for key in (parameter_keys if pick == ANY_PARAMETER else [pick])]


@per_snapshot
def _varying_tabs(snapshot: Snapshot) -> list[str]:
    """The tabs for keys in which the lake's results differ.

    Parameters are left out: `picker_drawer` offers those that differ among the filtered tests.
    """
    varying = {key for key in VERSION_KEYS if snapshot.results[key].drop_nulls().n_unique() > 1}
    varying |= {"dates", *facets(snapshot, Selection())}
    return [name for name in _TAB_ORDER if name in varying]


def _values_table(snapshot: Snapshot, request: Request, sides: SideFilters, where: Selection, key: str) -> Child:
    """A table of one key's values, each with buttons that put it on either side."""

    def buttons(row: Row) -> Child:
        # A build's number means something only within its job.
        pairs = [("job", row["job"])] if key == "build" else []
        pairs.append((key, row["value"]))
        return el(html.Div, [_side_buttons(request, sides, side, pairs) for side in SIDE_LABELS], cls="side-buttons")

    choices = side_choices(snapshot, where, key)
    if choices.is_empty():
        return el(html.P, "The results do not differ in this.", cls="muted")
    columns = [
        Column("value", label_of(key), lambda row: short_version(row["value"]), wrap=True),
        Column("job", "Job", wrap=True),
        Column("last_run", "Last run", lambda row: f"{row['last_run']:%Y-%m-%d}"),
        Column("tests", "Tests"),
    ]
    columns = [*(column for column in columns if column.name in choices.columns), Column("value", "Side", buttons)]
    return kit.table(request, choices, columns, name="values", page_size=12)


def _side_buttons(request: Request, sides: SideFilters, side: str, pairs: FilterPairs) -> Child:
    """A button that sets or unsets a value on one side, and `+` if it can join the side's other values of its key.

    The last of `pairs` is the value. Any before it go with it, as a job goes with a build.
    """
    current = sides[side]
    *context, (key, value) = pairs
    is_chosen = all(pair in current for pair in pairs)
    toggled = [pair for pair in current if pair not in pairs] if is_chosen else _with_filters(current, pairs)
    name = f"{SIDE_LABELS[side]}: {value}"
    href = _link_to_sides(request, sides | {side: toggled}, side)
    toggle = el(html.A, SIDE_LABELS[side], href=href, cls="button primary" if is_chosen else "button", aria_label=name)
    can_add = not is_chosen and key in dict(current) and all(pair in current for pair in context)
    if not can_add:
        return [toggle, el(html.Span)]
    wider = _link_to_sides(request, sides | {side: [*current, (key, value)]})
    add = el(html.A, "+", href=wider, title="Add to this side", aria_label=f"Add to {name}", cls="button quiet")
    return [toggle, add]


def _date_inputs(request: Request, sides: SideFilters) -> Child:
    def field(side: str, bound: str) -> Child:
        day = dict(sides[side]).get(bound, "")[: len("2026-12-31")]
        name = f"{SIDE_LABELS[side]} {bound}"
        return [bound, kit.date_input(request, f"{side}.{bound}", name, day, when_cleared=_NO_DATE)]

    return kit.facts(
        {label: kit.row([field(side, bound) for bound in TIME_KEYS]) for side, label in SIDE_LABELS.items()}
    )


def _with_filters(side: FilterPairs, pairs: Sequence[tuple[str, str]]) -> FilterPairs:
    """The side with `pairs` in place of its filters on the same keys, and of those that say when in another way."""
    dropped = {key for key, _ in pairs}
    other_ways = [keys for keys in _WAYS_TO_SAY_WHEN if not dropped & keys]
    says_when = len(other_ways) < len(_WAYS_TO_SAY_WHEN)
    # A branch means its present level, unless a date or a version is chosen after it.
    if says_when or "branch" in dropped:
        dropped = dropped.union(*other_ways)
        if "build" in dict(side):
            dropped.add("job")  # It was chosen along with the build.
    return [*(pair for pair in side if pair[0] not in dropped), *pairs]


def _with_sides(request: Request, sides: SideFilters) -> Request:
    pairs = [(side, text) for side in SIDE_LABELS for text in pair_texts(sides[side])]
    return replace(request, pairs=(*pairs, *request.without(*SIDE_LABELS).pairs))


def _link_to_sides(request: Request, sides: SideFilters, *replaced: str) -> str:
    """A link to these sides. While an answer is late, it replaces the sides in `replaced`, and adds to the others."""
    cleared = dict.fromkeys(("row", "page", "finding"))
    return ViewLink(_with_sides(request, sides).link(**cleared), [*cleared, *replaced])
