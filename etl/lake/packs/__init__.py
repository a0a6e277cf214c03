"""Packs: the results and measurements of many settled runs of a job, in one file for each of the two tables.

A pack never changes. Its index, under `packs/`, commits it. A later change to one of its runs is an amendment: a
numbered results file beside the index, which the next compaction folds into a new pack. No key is ever used for
anything else, so deleting one needs no condition, which not every S3 server would obey.
"""
