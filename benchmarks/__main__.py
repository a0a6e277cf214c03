"""Print each figure beside its baseline, as a Markdown table.

Exits with 1 if a case failed. A missed target or a skipped case only shows in the table.
"""

import argparse
import inspect
import sys
import tempfile
import traceback
from pathlib import Path

from benchmarks import table
from benchmarks.bench import Bench, Case, UnavailableError
from benchmarks.labs import FULL, add_lab_options, labs_folder
from benchmarks.suites import SUITES


def parse_arguments() -> argparse.Namespace:
    """Return the options, with the chosen cases in `cases`."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    add_lab_options(parser)
    parser.add_argument("--repeat", type=int, default=3, metavar="N", help="take the median of N runs (default: 3)")
    parser.add_argument("--only", default="", metavar="TEXT", help="run only the cases with TEXT in their name")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in SUITES]:
        parser.error(f"unknown suite {unknown[0]!r}; choose from {', '.join(SUITES)}")
    if arguments.repeat < 1:
        parser.error("--repeat must be 1 or more")
    cases = [case for name in arguments.suites or SUITES for case in SUITES[name]]
    arguments.cases = [case for case in cases if arguments.only in case.__name__]
    if not arguments.cases:
        parser.error(f"no case matches {arguments.only!r}; choose from {', '.join(case.__name__ for case in cases)}")
    return arguments


def run_case(case: Case, work: Path, repeat: int, size: str) -> bool:
    """Print the case's rows as they come. Return False if it failed, so that the other cases still run."""
    title = (inspect.getdoc(case) or case.__name__).splitlines()[0].rstrip(".")
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=work) as scratch:
        try:
            for row in case(Bench(work, Path(scratch), repeat, size)):
                print(row.line(), flush=True)
        except UnavailableError as reason:
            print(table.note(title, f"skipped: {reason}"), flush=True)
        except Exception:
            traceback.print_exc()
            print(table.note(title, "**failed**: see the log"), flush=True)
            return False
    return True


def main() -> int:
    arguments = parse_arguments()
    work = labs_folder(arguments.work, arguments.size)
    print(table.heading(arguments.repeat, is_full_size=arguments.size == FULL), flush=True)
    outcomes = [run_case(case, work, arguments.repeat, arguments.size) for case in arguments.cases]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
