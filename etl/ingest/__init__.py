"""Bringing result files into the lake.

An ingest (`pipeline`) takes these steps:

1. `context` holds the options, and what CI says about the running build.
2. `discovery` lists the sources. It finds *builds*, which are folders in the key layout `<job>/<build>/tests/...`, and
   *standalone files*, which are all the others that may hold results.
3. `builds` chooses the builds that have something new, and loads each in a worker.
4. `standalone_files` splits each of those files by run, compares it with the lake, and loads it.
5. Both pass their results to `runs`, which merges them with the stored ones and writes the run.
6. `profiles` attaches the profiles that the stored results name.
7. `tally` adds each run's outcome to the report, and `reported_rejections` says which rejected files are new.
8. The snapshot is refreshed, and the report joins the lake's `history`.

`csit_lake` replaces steps 2 to 4 to import CSIT's Parquet files. `in_memory` stores results that a program passes
without a file. `cluster` runs the workers' tasks on Dask.
"""
