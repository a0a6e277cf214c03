"""A plan as the benchmark. Every commit gets the same plan: the one that the user named."""

import os
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import msgspec

from benchlake.etl.testbed.agent.plan import LoadedPlan, PlannedTest, Timed, load_plan, stored_id
from benchlake.etl.testbed.agent.processes import TestError
from benchlake.etl.testbed.agent.profilers.known_profilers import AUTO
from benchlake.etl.testbed.agent.results import RunFolder, TestOutcome
from benchlake.etl.testbed.agent.runner import run_plan
from benchlake.etl.workflows.measuring.benchmarks import ProfileRequest, Profiles, results_in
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

    def only(self, tests: Collection[str] | None) -> "PlanBenchmark":
        """This plan with only the tests that have these ids, in any case. None stands for all."""
        if tests is None:
            return self
        wanted = {test_id.casefold() for test_id in tests}
        kept = [test for test in self.plan.tests if stored_id(test).casefold() in wanted]
        return PlanBenchmark(self.plan._replace(tests=kept))

    def texts(self) -> list[str]:
        """Every text in the tests and in the plan's own set-up, and so every command that is run."""
        tests = [[test.spec, test.variables] for test in self.plan.tests]
        return list(dict.fromkeys(_texts_in(msgspec.to_builtins([self.plan.settings.setup, tests]))))

    def run(self, folder: Path, tests: Collection[str] | None = None) -> list[Result]:
        unprofiled = [with_keys(test, profile=False) for test in self.only(tests).plan.tests]
        with tempfile.TemporaryDirectory() as output:
            self._run(unprofiled, folder, Path(output))
            files = sorted(file for file in Path(output).rglob("*.info.json") if file.name != "environment.info.json")
            found = [results_in(file.read_bytes(), file.relative_to(output).as_posix()) for file in files]
        return list(chain.from_iterable(found))

    def profile(self, folder: Path, request: ProfileRequest) -> Profiles:
        tests = [_with_profiler(test, request.profiler) for test in self.only(request.tests).plan.tests]
        if not (profiled := [test for test in tests if test.spec.profile]):
            raise TestError("a traffic test is profiled only by the command in its key `profile`")
        with tempfile.TemporaryDirectory() as output:
            outcomes = self._run(profiled, folder, Path(output))
        profiles = {stored_id(each.test): each.measured.profile for each in outcomes if each.measured}
        if not any(profiles.values()):
            raise TestError("no test of the plan gave a profile")
        return {test_id: profile for test_id, profile in profiles.items() if profile}

    def _run(self, tests: list[PlannedTest], folder: Path, output: Path) -> list[TestOutcome]:
        """Run these tests, and write their files into `output`. Raises TestError if all fail."""
        path = folder / self.plan.path
        path.parent.mkdir(parents=True, exist_ok=True)  # an old commit may lack the plan's folder
        outcomes = run_plan(self.plan._replace(path=path, tests=tests), RunFolder(output, "local", "1"))
        if all(outcome.message for outcome in outcomes):
            raise TestError(outcomes[0].message)
        return outcomes


def with_keys(test: PlannedTest, **keys: object) -> PlannedTest:
    """The test as if its table in the plan had these keys."""
    return test._replace(spec=msgspec.structs.replace(test.spec, **keys))


def _with_profiler(test: PlannedTest, profiler: str) -> PlannedTest:
    """A timed test with a profiled trial, and as few others as can be. `auto` leaves the choice to the plan."""
    if not isinstance(test.spec, Timed):
        return test
    is_plans_choice = profiler == AUTO and test.spec.profile
    return with_keys(test, profile=test.spec.profile if is_plans_choice else profiler, runs=1, warmup_runs=0)


def _texts_in(node: object) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list | tuple):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _texts_in(child)
