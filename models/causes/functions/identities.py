"""Which functions of several profiles are the same function."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from benchlake.models.arrays import Positions
from benchlake.models.profiles.profile import Profile


def shared_functions(profiles: Sequence[Profile]) -> tuple[pl.DataFrame, list[Positions]]:
    """The `name` and `file` of each distinct function, and for each profile the row there of each of its functions.

    A function may move to another file, and two builds' binaries may have different names. So functions of one name are
    told apart by as little of the end of their paths as tells them apart inside each profile. `file` is the newest.
    """
    rows = pl.concat(
        profile.functions.select("name", "file").with_columns(profile=pl.lit(number))
        for number, profile in enumerate(profiles)
    )
    parts = pl.col("file").fill_null("").str.split("/")
    rows = rows.with_columns(parts=parts, ending=pl.lit(""))
    for length in range(1, rows.select(pl.col("parts").list.len().max().fill_null(0)).item() + 1):
        counted = rows.with_columns(namesakes=pl.len().over("profile", "name", "ending"))
        flags = counted.select(pl.col("namesakes").max().over("name", "ending") > 1).to_series()
        if not flags.any():
            break
        longer = pl.col("parts").list.tail(length).list.join("/")
        rows = rows.with_columns(ending=pl.when(flags).then(longer).otherwise("ending"))
    rows = rows.with_columns(number=pl.struct("name", "ending").rank("dense") - 1)
    functions = rows.group_by("number").agg(pl.col("name").last(), pl.col("file").drop_nulls().last()).sort("number")
    ends = np.cumsum([len(profile.functions) for profile in profiles])
    return functions.drop("number"), np.split(rows["number"].to_numpy().astype(np.int64), ends[:-1])
