"""A test's extra trial under a profiler. A measurement is good without its profile, so a failure only warns."""

import logging
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchlake.etl.testbed.agent.command_runner import LEAD_IN_SHARE, CommandRunner
from benchlake.etl.testbed.agent.plan import Timed
from benchlake.etl.testbed.agent.profilers.known_profilers import AUTO
from benchlake.etl.testbed.agent.profilers.merging import as_one_file, read_recorded
from benchlake.etl.testbed.agent.profilers.own_command import writing_to, written_file
from benchlake.etl.testbed.agent.profilers.recording import REPEAT_SECONDS, record_profile
from benchlake.models.errors import BenchlakeError

log = logging.getLogger(__name__)


def profile_command(spec: Timed, commands: CommandRunner) -> bytes | None:
    """The profile of a timed test's command, if the test asks for one."""
    if not spec.profile:
        return None
    try:
        return record_profile(
            spec.command,
            commands.scope.cwd or Path(),
            commands.time_limit(),
            AUTO if spec.profile is True else spec.profile,
            variables=commands.scope.variables,
            reset=commands.reset,
            repeat_seconds=min(REPEAT_SECONDS, commands.time_limit() / 2),  # leaves time for the last execution
        )
    except (BenchlakeError, OSError) as error:
        log.warning("%s has no profile: %s", spec.name, error)
        return None


def profile_beside(commands: CommandRunner, duration: float, work: Callable[[], object]) -> bytes | None:
    """The profile that the test's own profiler command takes during `work`, which lasts about `duration` seconds."""
    spec = commands.spec
    if not isinstance(spec.profile, str):
        return None
    try:
        with tempfile.TemporaryDirectory(prefix="benchlake-profile-") as folder:
            target = Path(folder, "profile")
            commands.reset()
            running = commands.start_later(writing_to(spec.profile, target), duration * LEAD_IN_SHARE)
            work()
            running.await_end(running.process.pid, commands.time_limit(duration))
            return as_one_file(read_recorded([written_file(target)]))
    except (BenchlakeError, OSError) as error:
        log.warning("%s has no profile: %s", spec.name, error)
        return None
