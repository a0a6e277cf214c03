"""Reaching a program through a variable that it reads, however deep in scripts and makefiles it is started."""

import os
import shlex
import shutil
from collections.abc import Sequence

from benchlake.etl.testbed.agent.profilers.execution import Execution

# Stands in for a program on PATH, and puts our text back into a variable that a script has set anew. A version manager
# such as pyenv may hand over to the next program on PATH, which is this one again: it then takes itself off PATH.
_SHIM = """#!/bin/sh
case ${variable} in
*{text}*) ;;
*) export {variable}={text}"${{{variable}:+{separator}${variable}}}" ;;
esac
rest=${{PATH##*"${{0%/*}}":}}
[ "$BENCHLAKE_SHIM_PID" = $$ ] && PATH=$rest
export BENCHLAKE_SHIM_PID=$$
exec "$(PATH=$rest command -v "${{0##*/}}")" "$@"
"""


def with_text_in_front(
    execution: Execution, variable: str, text: str, programs: Sequence[str], separator: str = " "
) -> dict[str, str]:
    """The variables that make these programs find `text` at the start of `variable`."""
    search_path = execution.variable("PATH")
    shim = _SHIM.format(variable=variable, text=shlex.quote(text), separator=separator)
    for program in programs:
        if shutil.which(program, path=search_path):
            execution.write(f"bin/{program}", shim)
    return {
        variable: separator.join(filter(None, [text, execution.variable(variable)])),
        "PATH": os.pathsep.join([str(execution.output / "bin"), search_path]),
    }
