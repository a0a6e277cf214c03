"""Small profiles beside result files, and the profiles that a lake then has."""

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.ingest.profiles.files import ProfileFile
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.profiles import read_profiles
from benchlake.etl.storage import Access


def folded(leaf, samples=5):
    return f"main;{leaf} {samples}\n".encode()


def write_profile(path, leaf, samples=5):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(folded(leaf, samples))
    return path


def given(*paths):
    """What `--profile` makes of these paths."""
    return tuple(ProfileFile.at(str(path), Access()) for path in paths)


def leaves_of(profile):
    return {profile.functions["name"][stack[-1]]: weight for stack, weight in profile.stacks.rows()}


def attached(url, *columns):
    """For each result, by its test or these columns, the weight of each leaf of its profile; None without one."""
    lake = LakeStore(str(url))
    results = load_snapshot(lake).results
    profiles = read_profiles(lake, results)
    names = results.select(columns).rows() if len(columns) > 1 else results[columns[0] if columns else "test_id"]
    return {name: leaves_of(profiles[index]) if index in profiles else None for index, name in enumerate(names)}


def profile_files(lake):
    return sorted(lake.glob("profiles/*/*.parquet"))
