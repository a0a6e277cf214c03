"""Measuring a range of commits into the lake. docs/backfill.md describes the method.

`filling` repeats these steps until nothing is left to do:

1. `reading` takes from the lake what is `known`: the runs with their changes, and the records of the `journal`.
2. `planner` chooses the next task, with `survey` and `locating`. They do no I/O, and know commits by their positions.
3. `rounds` measures the task's commits beside the reference commit, which takes the machine's drift out.
4. `storing` ingests each commit's run.

Nothing else is kept between tasks, which is how a backfill resumes.
"""
