"""One test of a plan as the benchmark. Every commit gets the same plan: the one that the user named."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import msgspec

from benchlake.etl.testbed.agent.plan import LoadedPlan, load_plan
from benchlake.etl.testbed.agent.processes import TestError
from benchlake.etl.testbed.agent.results import RunFolder
from benchlake.etl.testbed.agent.runner import run_plan
from benchlake.etl.workflows.bisect.benchmarks import Readings, choose_test, readings_of
from benchlake.etl.workflows.bisect.repository import Repository


@dataclass(frozen=True)
class PlanBenchmark:
    """A plan that is cut down to one test, and is run without calibration."""

    plan: LoadedPlan
    """Its path is relative to the folder in which commands run."""

    @staticmethod
    def load(path: Path, repository: Repository, test: str | None, preferred: Sequence[str]) -> "PlanBenchmark":
        """Read the plan, and keep the test that `choose_test` picks."""
        plan = load_plan(path)
        path = path.resolve()
        tests = {each.id: each for each in plan.tests}
        # Commands run beside the plan: in the tree's counterpart of its folder, if the checkout holds it.
        inside = path.is_relative_to(repository.root)
        place = os.path.relpath(path, repository.root / repository.subfolder) if inside else path.name
        settings = msgspec.structs.replace(plan.settings, calibrate=False, calibration_tools=[])
        chosen = tests[choose_test(list(tests), test, preferred)]
        return PlanBenchmark(LoadedPlan(Path(place), settings, [chosen]))

    def texts(self) -> list[str]:
        """Every text in the test and in the plan's own set-up, and so every command that is run."""
        (test,) = self.plan.tests
        return list(_texts_in(msgspec.to_builtins([self.plan.settings.setup, test.spec, test.variables])))

    def __call__(self, folder: Path) -> Readings:
        path = folder / self.plan.path
        path.parent.mkdir(parents=True, exist_ok=True)  # an old commit may lack the plan's folder
        with tempfile.TemporaryDirectory() as output:
            (outcome,) = run_plan(self.plan._replace(path=path), RunFolder(Path(output), "bisect", "1"))
            if outcome.message:
                raise TestError(outcome.message)
            files = [file for file in Path(output).rglob("*.json") if file.name != "environment.info.json"]
            found = [readings_of(file.read_bytes(), file.relative_to(output).as_posix()) for file in files]
        by_test = [measurements for readings in found for measurements in readings.values()]
        return {outcome.test.id: list(chain.from_iterable(by_test))}


def _texts_in(node: object) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list | tuple):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _texts_in(child)
