"""Node.js, with V8's profiler."""

import json
from pathlib import Path

from benchlake.etl.testbed.agent.profilers.execution import Execution
from benchlake.etl.testbed.agent.profilers.variables import with_text_in_front

# This does what `--cpu-prof` does, which Node 20 does not accept in NODE_OPTIONS. Node loads it in every process and
# worker thread. A package manager only starts the benchmark, so it is left out.
_PRELOAD = r"""
if (!/(^|\/)(npm|npx|pnpm|yarn|corepack)(-cli|-[\d.]+)?(\.c?js)?$/.test(process.argv[1] || "")) {
  const session = new (require("inspector").Session)();
  session.connect();
  session.post("Profiler.enable");
  session.post("Profiler.start");
  process.on("exit", () => {
    session.post("Profiler.stop", (error, answer) => {
      const name = `${process.pid}-${require("worker_threads").threadId}.cpuprofile`;
      if (!error) require("fs").writeFileSync(`${__dirname}/${name}`, JSON.stringify(answer.profile));
    });
  });
}
"""


def record_with_v8(execution: Execution) -> list[Path]:
    """Run the command, and return a .cpuprofile for each of its Node processes and their workers."""
    preload = json.dumps(str(execution.write("preload.cjs", _PRELOAD)), ensure_ascii=False)
    execution.run(variables=with_text_in_front(execution, "NODE_OPTIONS", f"--require {preload}", ["node"]))
    return sorted(execution.output.glob("*.cpuprofile"))
