"""Made-up files of github-action-benchmark, asv and Criterion, laid out as those tools write them."""

import json
from datetime import UTC, datetime, timedelta
from hashlib import sha1

START = datetime(2026, 1, 1, tzinfo=UTC)
PERSON = {"name": "A Committer", "email": "committer@example.org", "username": "committer"}
ASV_COLUMNS = ["result", "params", "version", "started_at", "duration", "stats_q_25", "samples", "profile"]


def commit(number):
    return sha1(b"%d" % number).hexdigest()


def milliseconds(days):
    return round((START + timedelta(days=days)).timestamp() * 1000)


def bench(name="pack", value=10, unit="ms", **fields):
    return {"name": name, "value": value, "unit": unit, **fields}


def action_entry(number, *benches, day=None, tool="customSmallerIsBetter", **of_commit):
    """An entry for a pushed commit, which was made on the day of its number and by default measured at once."""
    pushed = {
        "author": PERSON,
        "committer": PERSON,
        "id": commit(number),
        "message": f"Change {number}\n\nSigned-off-by: A Committer <{PERSON['email']}>",
        "timestamp": (START + timedelta(days=number)).isoformat(),
        "tree_id": commit(-number),
        "url": f"https://example.org/team/codec/commit/{commit(number)}",
    }
    date = milliseconds(number + 0.01 if day is None else day)
    return {"commit": pushed | of_commit, "date": date, "tool": tool, "benches": list(benches or [bench()])}


def data_js(**suites):
    document = {"lastUpdate": 0, "repoUrl": "https://example.org/team/codec", "entries": suites}
    return f"window.BENCHMARK_DATA = {json.dumps(document, indent=2)}"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def asv_document(number, results, *, machine="lab", python="3.12", requirements=("numpy",), **fields):
    """A file of version 2, whose requirements have no versions."""
    return {
        "commit_hash": commit(number),
        "env_name": "-".join([f"conda-py{python}", *requirements]),
        "date": milliseconds(number),
        "params": {"machine": machine, "cpu": "Model A", "num_cpu": "4", "python": python},
        "python": python,
        "requirements": dict.fromkeys(requirements, ""),
        "result_columns": ASV_COLUMNS,
        "results": results,
        "version": 2,
    } | fields


def write_asv(folder, document, descriptions=None):
    """Add a file to the results folder, and return its path."""
    machine = folder / document["params"]["machine"]
    write(machine / "machine.json", document["params"] | {"version": 1})
    write(folder / "benchmarks.json", (descriptions or {}) | {"version": 2})
    return write(machine / f"{document['commit_hash'][:8]}-{document['env_name']}.json", document)


def write_criterion(folder, name, *, mean, slope=None, throughput=None, baseline="new"):
    """Add one benchmark's files to `target/criterion`, and return their folder."""
    own = folder / name / baseline
    estimates = {"mean": {"point_estimate": mean}, "slope": slope and {"point_estimate": slope}}
    write(own / "benchmark.json", {"group_id": name.partition("/")[0], "full_id": name, "throughput": throughput})
    write(own / "estimates.json", estimates | {"std_dev": {"point_estimate": 2.0}})
    write(own / "sample.json", {"sampling_mode": "Linear", "iters": [1.0, 2.0], "times": [mean - 1, 2 * (mean + 1)]})
    write(own / "tukey.json", [1, 2, 3, 4])
    return own
