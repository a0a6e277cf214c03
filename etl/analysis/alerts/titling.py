"""The part of an alert's title that names its tests."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from benchlake.etl.analysis.alerts.controls import Reactions
from benchlake.etl.analysis.alerts.watchlist import Watchlist
from benchlake.models import parameters
from benchlake.models.alerts import titles
from benchlake.models.alerts.names import (
    LONGEST_SHORT_LIST,
    NamedTest,
    can_list,
    listed,
    name_tests,
    shortened,
    suite_labels,
)
from benchlake.models.alerts.scope import FEWEST_FOR_SCOPE, Scope, Trait, find_scope
from benchlake.models.arrays import Mask, Positions
from benchlake.models.csit.alerts import FAMILY
from benchlake.models.csit.jobs import is_shared_stream_name
from benchlake.models.dimensions import SUITE
from benchlake.models.parameterised import ParameterisedTest, base_name


class Titler:
    """Names some tests of one snapshot by what they have in common, or else by the first of them."""

    def __init__(self, watchlist: Watchlist, compared: Mask | None = None) -> None:
        """`compared` flags the tests of a comparison, for the titles of its findings."""
        self._watchlist = watchlist
        self._tests = watchlist.snapshot.tests
        self._testbeds = Trait.of(self._tests["testbed"])
        self._jobs = Trait.of(self._tests["job"])
        self._is_csit = self._tests[FAMILY].is_not_null().to_numpy()
        self._is_trending = self._tests["trending"].to_numpy()
        self._compared = compared

    def title(self, tests: Positions, reactions: Reactions, *, prefers_job: bool, is_rough: bool = True) -> str:
        """`tests` are rows of `snapshot.tests`, the clearest first. `prefers_job` names even a small job.

        `is_rough` allows a scope that describes only most of the tests.
        """
        moved = np.zeros(len(self._tests), bool)
        moved[tests] = True
        others = (reactions.steady | reactions.opposed) & ~moved
        names = self._watchlist.names.among(moved)
        is_whole_job = len(names) > 1 and not (reactions.ran & ~moved).any()
        if len(tests) >= FEWEST_FOR_SCOPE or (is_whole_job and (prefers_job or not can_list(names))):
            scope: Scope | None = find_scope(self._watchlist.traits(moved), moved, others)
        else:
            scope = None if can_list(names) else self._exact_scope(moved, others)

        if scope and not titles.is_readable(scope):
            scope = None
        if scope and titles.describes_all(scope, len(tests)) and self._is_mostly_seen(scope, moved, reactions):
            return self._of_scope(scope, moved, others)
        if self._is_csit[tests].all():
            rough = titles.rough_title(scope, len(tests)) if scope and is_rough else None
            return rough or titles.title_of_csit_tests(self._tests[tests]) + self._place(moved)
        title = name_tests(self._named(tests), self._suite_labels(moved)) + self._place(moved)
        # Names that are cut short, or that another job has too, do not say where to look.
        alike = self._watchlist.names.like(moved) if can_list(names) else np.ones(len(moved), bool)
        return self._with_job(title, moved, alike)

    def _exact_scope(self, moved: Mask, steady: Mask) -> Scope | None:
        """The suite or parameter values that all of a few tests share and no steady test has, if there are such."""
        scope = find_scope({SUITE.key: self._watchlist.suites} | self._watchlist.parameter_traits(moved), moved, steady)
        is_shared = bool(scope.terms) and all(len(values) == 1 for values in scope.terms.values())
        return scope if is_shared and scope.moved == moved.sum() and not scope.steady else None

    def _is_mostly_seen(self, scope: Scope, moved: Mask, reactions: Reactions) -> bool:
        """False where most tests of the scope are too noisy to tell, as on shared runners. "All" would be a guess."""
        ran = scope.inside & (reactions.ran | moved)
        return bool(self._is_csit[moved].all() or (moved | reactions.followed)[ran].mean() > 0.5)

    def _of_scope(self, scope: Scope, moved: Mask, others: Mask) -> str:
        possible = self._testbeds.among(scope.inside & (moved | others))
        is_everywhere = len(self._testbeds.among(moved)) >= len(possible) > 1
        where = ", on every testbed" if is_everywhere else self._place(moved)
        labels = self._suite_labels(moved)
        if suites := scope.terms.get(SUITE.key):
            scope = scope._replace(terms=scope.terms | {SUITE.key: [labels[suite] for suite in suites]})
        jobs = self._jobs_of(moved)
        is_all_compared = self._compared is not None and not (self._compared & ~self._in_stream_of(moved)).any()
        if scope.terms or not jobs or (is_all_compared and len(jobs) > 1):
            return self._with_job(titles.title_of_scope(scope, where), moved, scope.inside)
        whole = shortened(jobs, "jobs")
        suites = [labels[suite] for suite in self._watchlist.suites.among(moved)]
        if len(jobs) == 1 and len(suites) > 1 and can_list(suites, LONGEST_SHORT_LIST):
            whole += f" ({listed(suites, 'suites')})"
        return f"{titles.share_of(scope)} of {whole}{where}"

    def _suite_labels(self, moved: Mask) -> dict[str, str]:
        return suite_labels(self._watchlist.suites.among(self._in_stream_of(moved)))

    def _place(self, moved: Mask) -> str:
        """Such as ` on 3n-icx`, if the lake has several testbeds."""
        has_several = self._testbeds.codes.any()
        return f" on {listed(self._testbeds.among(moved), 'testbeds')}" if has_several else ""

    def _with_job(self, title: str, moved: Mask, alike: Mask) -> str:
        """Add the job if another has tests that are `alike`, since the title must not seem to speak for those."""
        jobs = self._jobs_of(moved)
        elsewhere = alike & ~self._in_stream_of(moved)
        if self._compared is None:
            is_needed = len(jobs) > 1 or (elsewhere & self._is_trending).any()
        else:
            is_needed = (elsewhere & self._compared & self._testbeds.like(moved)).any()
        return f"{title}, in {shortened(jobs, 'jobs')}" if jobs and is_needed else title

    def _jobs_of(self, moved: Mask) -> list[str]:
        """It is empty for CSIT's jobs, which share a stream."""
        is_shared = any(map(is_shared_stream_name, self._watchlist.streams.among(moved)))
        return [] if is_shared else self._jobs.among(moved)

    def _in_stream_of(self, moved: Mask) -> Mask:
        return self._watchlist.streams.like(moved)

    def _named(self, tests: Positions) -> list[NamedTest]:
        suites = self._watchlist.suites
        named = []
        for test in tests.tolist():
            name = self._tests["test"][test] or self._tests["test_id"][test]
            suite = suites.values[suites.codes[test]]
            own = parameters.decode(self._tests["parameters"][test])
            varying = {key: value for key, value in own.items() if key in self._varying_parameters}
            named.append(NamedTest(name, base_name(ParameterisedTest(name, own, suite)), suite, varying))
        return named

    @cached_property
    def _varying_parameters(self) -> set[str]:
        values = defaultdict(set)
        for text in self._tests["parameters"].unique():
            for key, value in parameters.decode(text).items():
                values[key].add(value)
        return {key for key in values if len(values[key]) > 1}
