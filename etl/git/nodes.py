"""Finding VPP's graph nodes in a commit's tree, and the headers that they run."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from benchlake.etl.git.diffs import FileDiff
from benchlake.etl.git.objects import ObjectStore
from benchlake.etl.git.sources import SourceReader
from benchlake.models.code.outlines.outline import FileOutline
from benchlake.models.csit.node_sources import REGISTRATION, VPP_HEADER, VPP_PREFIX, NodeMap

# A node's inline functions are in the headers that its file includes, or in theirs. Further ones serve every node.
_INCLUDE_DEPTH = 2
_INCLUDE = re.compile(r'#\s*include\s*[<"]([^>"\n]+)')


def touches_vpp_header(store: ObjectStore, sources: SourceReader, commit: str, files: Iterable[FileDiff]) -> bool:
    """True if one of the files is a header, and the repository at `commit` is VPP or a plugin of it."""
    headers = {each.file.path: each.new_blob for each in files if each.new_blob and each.file.path.endswith(".h")}
    if headers and store.find([f"{commit}:{VPP_HEADER}"]):
        return True
    return any(sources.mentions([blob], [VPP_PREFIX]) for _, blob in sources.each(headers))


def map_nodes(store: ObjectStore, sources: SourceReader, commit: str, mentioning: Sequence[bytes]) -> NodeMap:
    """Return the nodes at `commit`. With `mentioning`, only those of the files that have one of these names."""
    blobs = store.files(commit)
    outlines = {
        path: sources.outline(path, blob)
        for path, blob in sources.each({path: blob for path, blob in blobs.items() if path.endswith(".c")})
        if sources.mentions([blob], [REGISTRATION.encode()])
        and (not mentioning or sources.mentions([blob], mentioning))
    }
    roots = list(outlines)
    headers = _by_name(path for path in blobs if path.endswith(".h"))
    includes: dict[str, list[str]] = {}
    for _ in range(_INCLUDE_DEPTH):
        includes |= {path: _included(path, each, headers) for path, each in outlines.items() if path not in includes}
        unread = {path: blobs[path] for paths in includes.values() for path in paths if path not in outlines}
        outlines |= {path: sources.outline(path, blob) for path, blob in sources.each(unread)}
    nodes = NodeMap()
    for root in roots:
        seen = [root]
        for _ in range(_INCLUDE_DEPTH):
            seen += [header for path in seen for header in includes.get(path, ())]
        nodes.add(root, {path: outlines[path] for path in seen if path in outlines}, includes[root])
    return nodes


def _by_name(paths: Iterable[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for path in paths:
        found[path.rpartition("/")[2]].append(path)
    return found


def _included(path: str, outline: FileOutline, headers: dict[str, list[str]]) -> list[str]:
    """Return the headers that a file includes. The include path is unknown, so the nearest that fits is taken."""
    found = []
    for written in _INCLUDE.findall(outline.rest):
        fitting = [each for each in headers.get(written.rpartition("/")[2], ()) if f"/{each}".endswith(f"/{written}")]
        if fitting:
            found.append(max(fitting, key=lambda header: (len(posixpath.commonpath([header, path])), -len(header))))
    return found
