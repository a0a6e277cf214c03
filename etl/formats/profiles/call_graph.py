"""Stacks for a profile that has only a call graph: each function's own cost, and the cost of each caller's calls.

A function's cost is shared among its callers by what their calls cost, and so on up to the roots. So every function
keeps exactly its own cost, and every step of a stack is a real call. Further up than the direct caller, the shares are
an estimate: it assumes that a function does the same kind of work for each of its callers.
"""

from collections import defaultdict
from collections.abc import Mapping

from benchlake.etl.formats.profiles import limits
from benchlake.etl.formats.profiles.stacks import NO_PARENT, StackTree
from benchlake.models.profiles.profile import FlatStacks

# A graph has exponentially many paths. Beside one for each call, about this many of the dearest are kept.
MAX_FURTHER_PATHS = 20_000

Calls = Mapping[tuple[int, int], float]
"""For a caller and a callee, the cost of the calls, with all that the callee called in turn."""
Path = tuple[float, int]
"""A share of a function's cost, and the node of the call tree whose stack leads to it."""


def stacks_of_graph(own_costs: Mapping[int, float], calls: Calls) -> FlatStacks:
    """The stacks, whose weights add up to each function's own cost."""
    limits.require_at_most(limits.MAX_CALLS, len(calls), "pairs of caller and callee")
    calls = {pair: cost for pair, cost in calls.items() if cost > 0}
    order = _callers_first(own_costs, calls)
    callers = _earlier_callers(order, calls)
    least_cost = sum(sum(costs.values()) for costs in callers.values()) / MAX_FURTHER_PATHS
    tree = StackTree()
    paths: dict[int, list[Path]] = {}
    for function in order:
        total = sum(callers[function].values())
        leading_here = [
            (share * (cost / total), node)
            for caller, cost in callers[function].items()
            for share, node in _dearest(paths[caller], least_cost / cost)
        ]
        extended = [(share, tree.node(node, function)) for share, node in leading_here or [(1.0, NO_PARENT)]]
        paths[function] = sorted(extended, reverse=True)
    weights = {node: share * cost for function, cost in own_costs.items() if cost for share, node in paths[function]}
    return tree.stacks(weights)


def _dearest(paths: list[Path], least_share: float) -> list[Path]:
    """The first path and the others that have at least this share. The first takes the shares of those left out."""
    count = 1
    while count < len(paths) and paths[count][0] >= least_share > 0:
        count += 1
    others = paths[1:count]
    return [(1 - sum(share for share, _ in others), paths[0][1]), *others]


def _earlier_callers(order: list[int], calls: Calls) -> dict[int, dict[int, float]]:
    """Each function's callers with their costs, less the recursive calls, whose cost the outer call already has."""
    places = {function: place for place, function in enumerate(order)}
    callers: dict[int, dict[int, float]] = {function: {} for function in order}
    for (caller, callee), cost in calls.items():
        if places[caller] < places[callee]:
            callers[callee][caller] = cost
    return callers


def _callers_first(own_costs: Mapping[int, float], calls: Calls) -> list[int]:
    """All the functions, in an order in which only a call that closes a cycle goes backwards.

    It is a depth-first search from the roots. Dear calls are followed first, so that a cycle is entered where most of
    its cost enters.
    """
    callees: dict[int, list[int]] = defaultdict(list)
    for caller, callee in sorted(calls, key=calls.__getitem__):
        callees[caller].append(callee)
    called = {callee for caller, callee in calls if caller != callee}
    seen: set[int] = set()
    finished: list[int] = []
    for root in sorted(dict.fromkeys([*own_costs, *callees]), key=called.__contains__):
        stack = [] if root in seen else [root]
        seen.add(root)
        while stack:
            if not callees[stack[-1]]:
                finished.append(stack.pop())
            elif (callee := callees[stack[-1]].pop()) not in seen:
                seen.add(callee)
                stack.append(callee)
    return finished[::-1]
