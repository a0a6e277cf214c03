"""Loading files outside the key layout, such as a tool's `out.json`. Their content, options or CI name their runs.

`loading` takes each file through these steps:

1. `splitting` reads it, and cuts it into one of `fragments` for each run, named by `run_names`.
2. `history_review` compares a file of several runs with what the lake has from it, to find corrections.
   `archive_review` does that for the files of asv and github-action-benchmark. Both read the lake with `stored_runs`.
3. `storing` gathers each run's fragments, and `run_merge` merges them into the run. It asks `placement` whether a
   fragment belongs there, and records refused files with `rejections`. `new_runs` writes many small runs together,
   if the lake does not have them yet.
"""
