"""The demo's simulated commits, as an ingest with `--git` would store them."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

from benchlake.etl.lake.commits import add_commits
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.testbed.simulator import program, story
from benchlake.etl.testbed.simulator.schedule import master_place, simulated_hash
from benchlake.models.code.commits import Commit, TouchedFile, TouchedFunction

AUTHOR = "simulated"
_VERBS = ("tidy", "simplify", "fix a corner case in", "check the arguments of", "rename a variable in")
# VPP's other commits, which touch nothing that the lab measures.
_VPP_FUNCTIONS = {
    "dhcp": "dhcp_client_hold_timer",
    "lldp": "lldp_send_ethernet",
    "bfd": "bfd_set_timer",
    "acl": "acl_add_list",
    "ping": "ping_ip_address",
    "lacp": "lacp_periodic",
    "dns": "vnet_dns_resolve_name",
}


def write_program_and_commits(raw: Path, lake_url: str, end: datetime) -> None:
    """Write the ordinary program's results into `raw`, and its commits and VPP's into the lake."""
    program.write_program(raw, end=end)
    lake = LakeStore(lake_url)
    lake.create()
    add_commits(lake, [*_vpp_commits(end), *_program_commits(end)])


def _vpp_commits(end: datetime) -> Iterator[Commit]:
    """Yield master's commits over the nightly runs, oldest first."""
    random = Random("vpp")
    planted = {change.since: change for change in story.CODE_CHANGES if change.subject}
    parents: tuple[str, ...] = ()
    for number in range((story.NIGHTS + 1) * story.COMMITS_PER_DAY, 0, -1):
        age = number / story.COMMITS_PER_DAY
        if change := planted.get(age):
            subject = change.subject
            file = _touched(change.file, f"{change.node.replace('-', '_')}_inline", random, (change.node,))
        else:
            plugin, function = random.choice(list(_VPP_FUNCTIONS.items()))
            subject = f"{plugin}: {random.choice(_VERBS)} {function}"
            file = _touched(f"src/plugins/{plugin}/{plugin}.c", function, random)
        commit = simulated_hash(master_place(age))
        yield Commit(commit, parents, subject, AUTHOR, end - timedelta(days=age), (file,))
        parents = (commit,)


def _program_commits(end: datetime) -> Iterator[Commit]:
    random = Random(program.JOB)
    planted = {change.commit: change for change in program.CHANGES}
    blamed = {change.function for change in program.CHANGES}
    others = [name for name, file in program.FILE_OF.items() if file.startswith("md2html/") and name not in blamed]
    for number in range(program.COMMITS):
        change = planted.get(number)
        function = change.function if change else random.choice(others)
        subject = change.subject if change else f"{random.choice(_VERBS).capitalize()} {function}"
        parents = (program.commit_hash(number - 1),) if number else ()
        time = end - timedelta(days=program.commit_age(number))
        file = _touched(program.FILE_OF[function], function, random)
        yield Commit(program.commit_hash(number), parents, subject, AUTHOR, time, (file,))


def _touched(path: str, function: str, random: Random, nodes: tuple[str, ...] = ()) -> TouchedFile:
    """A file in which some lines of one function changed."""
    added = random.randint(2, 14)
    removed = random.randint(1, added)
    own = TouchedFunction(function, added=added, removed=removed, nodes=nodes)
    return TouchedFile(path, added=added, removed=removed, code_lines=added + removed, functions=(own,), nodes=nodes)
