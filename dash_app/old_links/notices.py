"""What the reader of an old link is told: what this lake lacks, and where the view differs."""

from collections.abc import Sequence

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined
from benchlake.dash_app.not_found import NotFoundError
from benchlake.dash_app.old_links.lookup import nearest_filters, results_of
from benchlake.dash_app.old_links.vocabulary import Filters
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.metrics import describe
from benchlake.models.versions import natural_key

# A link's text names only the newest versions of a release, so that it stays short.
MOST_NAMED_VERSIONS = 3


def describe_filters(filters: Filters) -> str:
    """A name for what the filters select: the test or area, then its setup, metric, release, version and hosts."""
    what = filters.get("test") or filters.get("area") or f"{filters['dut']} tests"
    setup = (filters.get(key) for key in ("testbed", "nic", "driver", "frame_size", "cores"))
    metric = describe(filters["metric"].split(",")[0]).label if "metric" in filters else None
    release = f"release {filters['release']}" if "release" in filters else None
    hosts = f"on {filters['host'].replace(',', ', ')}" if "host" in filters else None
    return joined(what, *setup, metric, release, filters.get("dut_version"), hosts)


def list_absent(snapshot: Snapshot, path: str, absent: Sequence[Filters]) -> Child:
    """A list of the selections that the lake lacks, each with a link to the nearest results on the page `path`."""
    return el(
        html.Ul,
        [el(html.Li, describe_filters(filters), _link_to_nearest(snapshot, path, filters)) for filters in absent],
    )


def not_found_error(title: str, names: Child, path: str) -> NotFoundError:
    """The error for a link of which nothing can be shown. `names` says what the lake lacks."""
    actions = [kit.button("Choose anew", link(path), primary=True), kit.button("Old links", link("/docs/old-links"))]
    header = kit.page_header(title, "The link comes from CSIT-Dash. Its results may not be imported yet.", actions)
    return NotFoundError([header, kit.card(names, title="Not in this lake")])


def _link_to_nearest(snapshot: Snapshot, path: str, absent: Filters) -> Child:
    """A link to the results that come nearest to `absent`, or None if the lake has none."""
    if not (near := nearest_filters(snapshot, absent)):
        return None
    if absent.keys() - near.keys() == {"host"}:
        label = "on other hosts"
    elif "kind" in near:
        # The same kind of job ran the tests, so offer the newest release that has them.
        found = results_of(snapshot, near)
        near |= {"release": max(found["release"].drop_nulls().unique(), key=natural_key, default="")}
        versions = sorted(results_of(snapshot, near)["dut_version"].drop_nulls().unique(), key=natural_key)
        label = joined(f"in release {near['release']}", *versions[-MOST_NAMED_VERSIONS:])
    else:
        label = "in other jobs"
        path = "/trending"
    return [" — ", el(html.A, f"See it {label}", href=link(path, near.items()))]
