"""What the reader of an old link is told: what this lake lacks, and where the view differs."""

from collections.abc import Sequence

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined
from benchlake.dash_app.not_found import NotFoundError
from benchlake.dash_app.old_links.lookup import nearest, results_of
from benchlake.dash_app.old_links.vocabulary import Filters
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.metrics import describe
from benchlake.models.versions import natural_key

MOST_VERSIONS = 3


def name_of(filters: Filters) -> str:
    what = filters.get("test") or filters.get("area") or f"{filters['dut']} tests"
    setup = (filters.get(key) for key in ("testbed", "nic", "driver", "frame_size", "cores"))
    metric = describe(filters["metric"].split(",")[0]).label if "metric" in filters else None
    release = f"release {filters['release']}" if "release" in filters else None
    hosts = f"on {filters['host'].replace(',', ', ')}" if "host" in filters else None
    return joined(what, *setup, metric, release, filters.get("dut_version"), hosts)


def lacking(snapshot: Snapshot, path: str, absent: Sequence[Filters]) -> Child:
    return el("ul", [el("li", name_of(filters), _offer(snapshot, path, filters)) for filters in absent])


def nothing_found(title: str, names: Child, path: str) -> NotFoundError:
    actions = [kit.button("Choose anew", link(path), primary=True), kit.button("Old links", link("/docs/old-links"))]
    header = kit.page_header(title, "The link comes from CSIT-Dash. Its results may not be imported yet.", actions)
    return NotFoundError([header, kit.card(names, title="Not in this lake")])


def _offer(snapshot: Snapshot, path: str, absent: Filters) -> Child:
    if not (near := nearest(snapshot, absent)):
        return None
    if absent.keys() - near.keys() == {"host"}:
        label = "on other hosts"
    elif "kind" in near:
        found = results_of(snapshot, near)
        near |= {"release": max(found["release"].drop_nulls().unique(), key=natural_key, default="")}
        versions = sorted(results_of(snapshot, near)["dut_version"].drop_nulls().unique(), key=natural_key)
        label = joined(f"in release {near['release']}", *versions[-MOST_VERSIONS:])
    else:
        label = "in other jobs"
        path = "/trending"
    return [" — ", el("a", f"See it {label}", href=link(path, near.items()))]
