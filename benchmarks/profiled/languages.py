"""For each language: where its libraries are, how a slowdown is written into a function, and how it is profiled.

A driver takes `SECONDS REPORT STEPS...`. It calls `work` for that long, and the planted function takes each number of
STEPS in turn, spread over its calls in a round. REPORT gets the calls of a round, and the seconds of one for each
number. With one number, the clock is read rarely: a busy system stops a process at that call, where py-spy and V8 then
count it.
"""

import os
import re
import shutil
import sys
import sysconfig
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from benchmarks.bench import UnavailableError
from benchmarks.processes import Command, run


def installed(program: str) -> str:
    """Return the path of a program, or skip the case."""
    if path := shutil.which(program, path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])):
        return path
    raise UnavailableError(f"it needs {program}")


class Language(ABC):
    profiler: ClassVar[str]
    samples_a_second: ClassVar[int] = 1000
    suffix: ClassVar[str]
    driver: ClassVar[str]
    copy_prefix: ClassVar[str] = ""
    """Keeps a copy from hiding its original."""
    step_seconds: ClassVar[float]
    """Roughly what a step of the loop takes. The calibration starts from it."""
    fewest_steps: ClassVar[int] = 20
    """With fewer steps a call, counting the call and starting the loop would add much to the planted size."""
    loop: ClassVar[str]
    """A statement that takes the steps in the function's own code."""
    library_loop: ClassVar[str]
    """The same, with a call to the standard library in each step."""

    @abstractmethod
    def libraries(self) -> Path:
        """Return the folder of the installed libraries."""

    @abstractmethod
    def definition(self, function: str) -> str:
        """Return a pattern for a function's source, up to where its body begins, from the profiler's name for it."""

    def build(self, folder: Path, work: str) -> None:
        (folder / f"driver{self.suffix}").write_text(work + self.driver)

    @abstractmethod
    def execute(self, folder: Path, arguments: Command, profile: Path | None) -> None:
        """Run the driver, under the profiler if a file is given."""


class Python(Language):
    profiler = "py-spy"
    samples_a_second = 500  # as a plan records it
    suffix = ".py"
    copy_prefix = "own_"
    step_seconds = 2e-8
    loop = "PLANT.calls += 1\n{indent}for _step in range(PLANT.steps): pass\n{indent}"
    library_loop = "PLANT.calls += 1\n{indent}for _step in range(PLANT.steps): PLANT.call('a/b')\n{indent}"
    driver = """
import sys, time
plant = builtins.PLANT
amounts = list(map(float, sys.argv[3:]))
spent, turns, calls, rounds = [0] * len(amounts), 0, 1e18, 50 if len(amounts) == 1 else 1
while sum(spent) < float(sys.argv[1]) or turns % len(amounts):
    start = time.process_time()
    for _ in range(rounds):
        plant.steps, plant.calls = round(amounts[turns % len(amounts)] / max(calls, 1)), 0
        work()
        calls = plant.calls
    spent[turns % len(amounts)] += time.process_time() - start
    turns += 1
with open(sys.argv[2], "w") as report:
    print(calls, *(each * len(amounts) / turns / rounds for each in spent), file=report)
"""
    _start = """
import builtins, os.path, types
builtins.PLANT = types.SimpleNamespace(steps=0, calls=0, call=os.path.basename)
"""

    def libraries(self) -> Path:
        return Path(sysconfig.get_path("stdlib"))

    def definition(self, function: str) -> str:
        return rf"\bdef {re.escape(function)}\([^#]*?\)(?: -> [^:\n]+)?:(?: *#.*)?\n+(?P<indent> +)"

    def build(self, folder: Path, work: str) -> None:
        super().build(folder, self._start + work)

    def execute(self, folder: Path, arguments: Command, profile: Path | None) -> None:
        command = [sys.executable, "-S", folder / "driver.py", *arguments]
        if profile is None:
            run(command)
            return
        options = ["--rate", str(self.samples_a_second), "--full-filenames", "--format", "raw"]
        try:
            run([installed("py-spy"), "record", *options, "--output", profile, "--", *command])
        except RuntimeError:
            # py-spy may fail to wait for a program that has just ended, when its file is already written.
            if not profile.exists():
                raise


class Go(Language):
    profiler = "pprof"
    samples_a_second = 250  # its timer ticks with the kernel, which commonly does so no faster
    suffix = ".go"
    step_seconds = 1e-9
    loop = "plant.Calls++; for step := plant.Steps; step > 0; step-- {{ plant.Sum = plant.Sum*31 + step }};"
    library_loop = "plant.Calls++; for step := plant.Steps; step > 0; step-- {{ plant.Sum += len(plant.Call(`a/b`)) }};"
    driver = f"""package main
import ("fmt"; "math"; "os"; "runtime"; "runtime/pprof"; "strconv"; "syscall"; "program/plant")
func clock() float64 {{
    var usage syscall.Rusage
    syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
    return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}}
func main() {{
    if file, err := os.Create(os.Getenv("PROFILE")); err == nil {{
        runtime.SetCPUProfileRate({samples_a_second})
        pprof.StartCPUProfile(file)
        defer pprof.StopCPUProfile()
    }}
    seconds, _ := strconv.ParseFloat(os.Args[1], 64)
    amounts := os.Args[3:]
    spent, rounds, calls := make([]float64, len(amounts)), 0, math.MaxInt
    for clock() < seconds || rounds%len(amounts) > 0 {{
        amount, _ := strconv.ParseFloat(amounts[rounds%len(amounts)], 64)
        plant.Steps, plant.Calls = int(math.Round(amount/float64(max(calls, 1)))), 0
        start := clock()
        work()
        spent[rounds%len(amounts)] += clock() - start
        rounds, calls = rounds+1, plant.Calls
    }}
    report := fmt.Sprint(calls)
    for _, each := range spent {{ report += fmt.Sprint(" ", each*float64(len(amounts))/float64(rounds)) }}
    os.WriteFile(os.Args[2], []byte(report), 0o600)
}}
"""

    def libraries(self) -> Path:
        return Path(run([installed("go"), "env", "GOROOT"]).output.strip()) / "src"

    def definition(self, function: str) -> str:
        *receiver, name = re.findall(r"\w+", function.rpartition("/")[2])[1:] or [""]
        method = rf"\(\w+ \*?{receiver[0]}\) " if receiver else ""
        return rf"(?m)^func {method}{name}\(.*\{{$(?P<indent>)"

    def build(self, folder: Path, work: str) -> None:
        for path in folder.glob("*/*.go"):
            if "plant.Calls" in (text := path.read_text()):
                path.write_text(re.sub(r"(?m)^package \w+$", '\\g<0>; import "program/plant"', text, count=1))
        (folder / "plant").mkdir()
        (folder / "plant/plant.go").write_text(
            'package plant; import "path"; var Calls, Steps, Sum int; var Call = path.Clean'
        )
        (folder / "go.mod").write_text("module program\n")
        (folder / "work.go").write_text(f"package main\n{work}")
        (folder / "driver.go").write_text(self.driver)
        version = run([installed("go"), "env", "GOVERSION"]).output.split()[0].removeprefix("go")
        run([installed("go"), "-C", folder, "mod", "edit", f"-go={version}"])
        run([installed("go"), "-C", folder, "build", "-buildvcs=false", "-o", "program"], {"GOTOOLCHAIN": "local"})

    def execute(self, folder: Path, arguments: Command, profile: Path | None) -> None:
        run([folder / "program", *arguments], {"PROFILE": str(profile or "")})


class Node(Language):
    profiler = "--cpu-prof"
    suffix = ".js"
    step_seconds = 1e-9
    loop = "PLANT.calls++; for (let step = PLANT.steps; step > 0; step--) PLANT.sum = (PLANT.sum * 31 + step) & 65535;"
    library_loop = "PLANT.calls++; for (let step = PLANT.steps; step > 0; step--) PLANT.text = PLANT.call('a/b');"
    driver = """
const clock = () => { const usage = process.cpuUsage(); return (usage.user + usage.system) / 1e6; };
const amounts = process.argv.slice(4).map(Number), spent = amounts.map(() => 0);
const end = clock() + Number(process.argv[2]);
const rounds = amounts.length == 1 ? 20 : 1;
let turns = 0, calls = Infinity;
while (clock() < end || turns % amounts.length) {
  const start = clock();
  for (let round = 0; round < rounds; round++) {
    PLANT.steps = Math.round(amounts[turns % amounts.length] / Math.max(calls, 1));
    PLANT.calls = 0;
    work();
    calls = PLANT.calls;
  }
  spent[turns++ % amounts.length] += clock() - start;
}
const seconds = spent.map((each) => each * amounts.length / turns / rounds);
require("fs").writeFileSync(process.argv[3], [calls, ...seconds].join(" "));
"""
    _start = 'globalThis.PLANT = {calls: 0, steps: 0, sum: 0, text: "", call: require("path").normalize};'

    def libraries(self) -> Path:
        return Path(installed("npm")).resolve().parents[1] / "node_modules"

    def definition(self, function: str) -> str:
        name = re.escape(function.rpartition(".")[2])
        forms = rf"function {name}|\b{name} ?[=:] ?function|^ +(?:static )?{name}|const {name} ="
        return rf"(?m)(?:{forms}) ?\([^()\n]*\) ?(?:=> )?\{{$(?P<indent>)"

    def build(self, folder: Path, work: str) -> None:
        super().build(folder, self._start + work)

    def execute(self, folder: Path, arguments: Command, profile: Path | None) -> None:
        options = (
            ["--cpu-prof", f"--cpu-prof-dir={profile.parent}", f"--cpu-prof-name={profile.name}"] if profile else []
        )
        run([installed("node"), *options, folder / "driver.js", *arguments], {"NODE_PATH": str(self.libraries())})


LANGUAGES: dict[str, Language] = {"Python": Python(), "Go": Go(), "Node": Node()}
