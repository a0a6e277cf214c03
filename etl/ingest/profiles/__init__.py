"""Attaching profiles to results. It is a step of its own after the results are stored, so no profile can lose one.

1. Loading a run notes in its outcome which `files` each stored result wants as its profile.
2. `storing` reads each profile that the lake lacks in a worker, and writes it to the table `profiles`.
3. `attaching` then commits each run again, with the profiles' digests in its results.
"""
