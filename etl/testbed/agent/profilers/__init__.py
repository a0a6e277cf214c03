"""Running a benchmark's command under a profiler. docs/profiles.md describes each one."""

from benchlake.etl.testbed.agent.profilers.known_profilers import PROFILER_NAMES, check_profiler
from benchlake.etl.testbed.agent.profilers.recording import choose_profiler, record_profile

__all__ = ["PROFILER_NAMES", "check_profiler", "choose_profiler", "record_profile"]
