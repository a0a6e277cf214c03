"""A plan as the benchmark. Every commit gets the same plan: the one that the user named."""

import json
import os
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from benchlake.etl.testbed.agent.plan import LoadedPlan, PlannedTest, Timed, load_plan, stored_id
from benchlake.etl.testbed.agent.processes import TestError
from benchlake.etl.testbed.agent.results import RunFolder
from benchlake.etl.testbed.agent.runner import run_plan
from benchlake.etl.workflows.measuring.benchmarks import Profiles, results_in
from benchlake.etl.workflows.measuring.repository import Repository
from benchlake.models.records import Result


@dataclass(frozen=True)
class PlanBenchmark:
    """A plan that is run without calibration, perhaps cut down to some of its tests."""

    plan: LoadedPlan
    """Its path is relative to the folder in which commands run."""

    @staticmethod
    def load(path: Path, repository: Repository) -> "PlanBenchmark":
        """Read the plan, with all its tests."""
        plan = load_plan(path)
        path = path.resolve()
        # Commands run beside the plan: in the tree's counterpart of its folder, if the checkout holds it.
        inside = path.is_relative_to(repository.root)
        place = os.path.relpath(path, repository.root / repository.subfolder) if inside else path.name
        settings = msgspec.structs.replace(plan.settings, calibrate=False, calibration_tools=[])
        return PlanBenchmark(LoadedPlan(Path(place), settings, plan.tests))

    def test_ids(self) -> list[str]:
        return [stored_id(test) for test in self.plan.tests]

    def only(self, tests: Collection[str]) -> "PlanBenchmark":
        """This plan with only the tests that have these ids, in any case."""
        wanted = {test_id.casefold() for test_id in tests}
        kept = [test for test in self.plan.tests if stored_id(test).casefold() in wanted]
        return PlanBenchmark(self.plan._replace(tests=kept))

    def texts(self) -> list[str]:
        """Every text in the tests and in the plan's own set-up, and so every command that is run."""
        tests = [[test.spec, test.variables] for test in self.plan.tests]
        return list(dict.fromkeys(_texts_in(msgspec.to_builtins([self.plan.settings.setup, tests]))))

    def run(self, folder: Path) -> list[Result]:
        return [result for _, result in self._results(self.plan.tests, folder)]

    def profile(self, folder: Path, profiler: str, tests: Collection[str] | None = None) -> Profiles:
        plan = self.plan if tests is None else self.only(tests).plan
        timed = [_with_profiler(test, profiler) for test in plan.tests if isinstance(test.spec, Timed)]
        profiles = {}
        for file, result in self._results(timed, folder) if timed else ():
            if name := json.loads(file.read_bytes())["results"][0].get("profile"):
                profiles[result.test_id] = (file.parent / name).read_bytes()
        if not profiles:
            raise TestError("no timed test of the plan gave a profile")
        return profiles

    def _results(self, tests: list[PlannedTest], folder: Path) -> Iterator[tuple[Path, Result]]:
        """Run these tests, and yield each result with its file, which lasts until the last is yielded."""
        path = folder / self.plan.path
        path.parent.mkdir(parents=True, exist_ok=True)  # an old commit may lack the plan's folder
        with tempfile.TemporaryDirectory() as output:
            outcomes = run_plan(self.plan._replace(path=path, tests=tests), RunFolder(Path(output), "local", "1"))
            if all(outcome.message for outcome in outcomes):
                raise TestError(outcomes[0].message)
            for file in sorted(Path(output).rglob("*.info.json")):
                if file.name != "environment.info.json":
                    for result in results_in(file.read_bytes(), file.relative_to(output).as_posix()):
                        yield file, result


def _with_profiler(test: PlannedTest, profiler: str) -> PlannedTest:
    """The test with a profiled trial, and with as few timed ones as a plan allows."""
    return test._replace(spec=msgspec.structs.replace(test.spec, profile=profiler, runs=1, warmup_runs=0))


def _texts_in(node: object) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list | tuple):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _texts_in(child)
