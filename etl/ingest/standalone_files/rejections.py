"""Recording a file that was rejected in its run, and knowing when that is over."""

from benchlake.etl.ingest.discovery.file_identity import file_name_of, free_key, is_repair, keys_named
from benchlake.etl.ingest.standalone_files.fragments import FragmentFile, RunFragment
from benchlake.etl.lake.manifest import SourceFile

Sources = dict[str, SourceFile]


def record_rejection(sources: Sources, fragment: RunFragment, cause: str) -> bool:
    """Enter a rejected file among a run's sources. Returns whether the run did not know of it yet."""
    file = fragment.file
    keys = [key for key in keys_named(sources, file.name) if sources[key].rejected]
    if any(sources[key].content == file.content for key in keys):
        return False
    for key in keys:
        if is_at_same_place(file, key, sources) and (sources[key].rejected == cause or file.names_its_run):
            del sources[key]
    sources[free_key(sources, file.name)] = SourceFile(
        fragment.revision,
        file.modified,
        cause,
        location=file.location,
        content=file.content,
        # A file that could be read needs no repair, so no later one is taken for that.
        opening=file.opening if fragment.rejected else (),
        testbed=file.testbed,
        branch=fragment.branch,
    )
    return True


def clear_rejections(sources: Sources, file: FragmentFile, *, is_replacing: bool) -> bool:
    """Forget that a file which now loads was refused, or that an earlier version of it could not be read.

    Returns whether another file of its name stays rejected.
    """
    has_namesake = False
    for key, source in list(sources.items()):
        if not source.rejected:
            continue
        is_namesake = file_name_of(key) == file.name and source.testbed in (None, file.testbed)
        is_in_place = is_at_same_place(file, key, sources) and source.testbed == file.testbed
        is_repaired = is_in_place and (file.names_its_run or is_repair(source.opening, file.opening))
        if source.content == file.content or is_repaired or (is_replacing and is_namesake):
            del sources[key]
        else:
            has_namesake |= is_namesake
    return has_namesake


def is_at_same_place(file: FragmentFile, key: str, sources: Sources) -> bool:
    """True if the file lies where the source with this key did: by its location, or lacking that by its name."""
    source = sources.get(key)
    if source and source.location:
        return source.location == file.location
    return file_name_of(key) == file.name
