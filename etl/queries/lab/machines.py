"""Which machine of its testbed each run was on, and what changed there when."""

from collections.abc import Iterator
from datetime import datetime

import polars as pl

from benchlake.etl.analysis.machines import cpu_models
from benchlake.etl.lake.schemas import TIME
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.schemas import LIST_SEPARATOR
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.detection.siblings import SWITCHES_TO_TAKE_TURNS
from benchlake.models.environments import BENCHMARK_VERSION, decode, differences, varying_keys

RUN_COLUMNS = ("job", "build", "testbed")
MAX_MACHINES = 8
"""A testbed with more sets of hosts than this is a pool, whose hosts' names mean nothing."""
MAX_HOST_SETS = 3 * MAX_MACHINES
"""The same limit before subsets are folded into their machines. It spares a large pool the comparison of all pairs."""
ANY_HOST = "Any host"
"""The name of the machine when hosts are unknown, or are a pool."""
EVENTS = pl.Schema(
    [
        ("start_time", TIME),
        *((name, pl.String) for name in ("testbed", "machine", "what", "before", "after", "text", "job", "build")),
    ]
)
EventRow = tuple[datetime, str, str | None, str, str | None, str, str, str, str]


@per_snapshot
def machine_runs(snapshot: Snapshot) -> pl.DataFrame:
    """A row for each run on each testbed, oldest first: RUN, start_time, hosts, environment, cpu and machine."""
    columns = (*RUN_COLUMNS, "hosts", "environment")
    tested = snapshot.results.group_by(columns).agg(pl.col("start_time").min(), results=pl.len())
    calibrated = snapshot.calibrations.select(*columns, "start_time", results=pl.lit(0, pl.UInt32))
    runs = (
        pl.concat([tested.with_columns(pl.col(pl.Categorical).cast(pl.String)), calibrated])
        .with_columns(pl.col("hosts").replace("", None))
        # With this order, `last` takes the hosts and environment that most of the run's results have.
        .sort("results", "hosts", "environment")
        .group_by(RUN_COLUMNS)
        .agg(pl.col("start_time").min(), pl.col("hosts", "environment").drop_nulls().last())
        .sort("start_time", *RUN_COLUMNS)
    )
    names = {testbed: _machine_names(own["hosts"]) for (testbed,), own in runs.group_by("testbed")}
    hosts = [names[testbed].get(own) for testbed, own in runs.select("testbed", "hosts").rows()]
    runs = runs.with_columns(cpu_models(runs["environment"]), hosts=pl.Series(hosts, dtype=pl.String))
    # If a job keeps switching between CPU models under the same hosts' names, each model is a machine of its own.
    switches = (pl.col("cpu") != pl.col("cpu").forward_fill().shift()).sum().over("testbed", "hosts", "job")
    takes_turns = pl.col("switches").max().over("testbed", "hosts") >= SWITCHES_TO_TAKE_TURNS
    name = pl.concat_str("hosts", pl.when(takes_turns).then("cpu"), separator=" · ", ignore_nulls=True)
    return runs.with_columns(switches=switches).with_columns(machine=name.replace("", ANY_HOST)).drop("switches")


def _machine_names(hosts: pl.Series) -> dict[str, str]:
    """The machine's name for each stored list of hosts; empty if the testbed is a pool.

    A machine is a set of hosts that is not part of a larger one. A run on some of its hosts was on that machine,
    unless those hosts fit several machines.
    """
    sets = {text: frozenset(text.split(LIST_SEPARATOR)) for text in hosts.drop_nulls().unique().sort()}
    # One or two sets can be real machines, however few runs they have had.
    is_rarely_reused = len(sets) > 2 and len(sets) > hosts.count() / 2
    if len(sets) > MAX_HOST_SETS or is_rarely_reused:
        return {}
    machines = {members: text for text, members in sets.items() if not any(members < other for other in sets.values())}
    if len(machines) > MAX_MACHINES:
        return {}
    names = {}
    for text, members in sets.items():
        fitting = [name for machine, name in machines.items() if members <= machine]
        name = fitting[0] if len(fitting) == 1 else text
        names[text] = name.replace(LIST_SEPARATOR, ", ")
    return names


@per_snapshot
def machine_events(snapshot: Snapshot) -> pl.DataFrame:
    """What changed on the testbeds, as rows of EVENTS, newest first. Each is dated by the first run that shows it."""
    runs = machine_runs(snapshot)
    events = [*_environment_events(runs), *_host_events(runs), *_generator_events(snapshot)]
    return pl.DataFrame(events, EVENTS, orient="row").sort("start_time", "testbed", "what", descending=True)


def _environment_events(runs: pl.DataFrame) -> Iterator[EventRow]:
    """Yield each change in a machine's environment once, however many jobs saw it.

    Each job is compared only with itself, because jobs' tools may word the same fact differently. Keys that
    `varying_keys` finds in a job's history are left out.
    """
    last_seen: dict[tuple[str, ...], dict[str, str]] = {}
    reported: dict[tuple[str, ...], str] = {}
    runs = runs.drop_nulls("environment")
    histories = runs.group_by("testbed", "machine", "job").agg("environment").rows()
    varying = {row[:-1]: varying_keys(map(decode, row[-1])) for row in histories}
    for time, job, build, testbed, machine, text in runs.select(
        "start_time", *RUN_COLUMNS, "machine", "environment"
    ).rows():
        state = last_seen.setdefault((testbed, machine, job), {})
        for change in differences(state, decode(text)):
            is_reported = reported.get((testbed, machine, change.key)) == change.after
            if not is_reported and change.key not in {BENCHMARK_VERSION, *varying[testbed, machine, job]}:
                reported[testbed, machine, change.key] = change.after
                yield time, testbed, machine, change.key, change.before, change.after, change.text, job, build
        state |= decode(text)


def _host_events(runs: pl.DataFrame) -> Iterator[EventRow]:
    """Yield the first run of each new machine. One that was among its job's first few runs is not new."""
    numbered = runs.with_columns(earlier=pl.int_range(pl.len()).over("testbed", "job"))
    first_runs = numbered.filter(pl.col("machine") != ANY_HOST).unique(["testbed", "machine"], keep="first")
    late = first_runs.filter(pl.col("earlier") > SWITCHES_TO_TAKE_TURNS)
    for time, job, build, testbed, machine in late.select("start_time", *RUN_COLUMNS, "machine").rows():
        yield time, testbed, machine, "machine", None, machine, "This machine ran for the first time.", job, build


def _generator_events(snapshot: Snapshot) -> Iterator[EventRow]:
    """Yield each change in the version of a testbed's traffic generator."""
    used = (
        snapshot.results.filter(pl.col("tg_version") != "")
        .group_by(*RUN_COLUMNS, "tg_type")
        .agg(pl.col("start_time").min(), after=pl.col("tg_version").last())
        .sort("start_time")
        .with_columns(before=pl.col("after").shift().over("job", "testbed", "tg_type"))
        .filter(pl.col("before") != pl.col("after"))
        # Each job on the testbed sees the same change. Keep the first.
        .filter(pl.col("after").ne_missing(pl.col("after").shift().over("testbed", "tg_type")))
    )
    for time, job, build, testbed, before, after in used.select("start_time", *RUN_COLUMNS, "before", "after").rows():
        text = f"The traffic generator changed from {before} to {after}."
        yield time, testbed, None, "traffic_generator", before, after, text, job, build
