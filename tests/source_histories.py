"""Real git repositories with the files that a test gives, and records made without git."""

import subprocess
from datetime import UTC, datetime

from benchlake.etl.git.history import read_commits
from benchlake.models.code.commits import Commit, TouchedFile
from benchlake.models.code.edits import FileVersions, with_functions
from benchlake.models.code.outlines.languages import is_source, outline_of
from tests.team_repository import git

TIME = datetime(2026, 3, 1, tzinfo=UTC)


class History:
    """A bare repository that grows on the branch main."""

    def __init__(self, folder, *options):
        self.folder = folder
        self.hashes = []
        git(folder.parent, "init", "-q", "--bare", "-b", "main", *options, folder.name)

    def commit(self, subject, files, parents=None, author="Test"):
        """Return the hash. A file's content is text, bytes, None to delete it, or a pair of a mode and an object."""
        seconds = int(TIME.timestamp()) + len(self.hashes)
        stream = f"commit refs/heads/main\nauthor {author} <test@example.com> 0 +0000\n".encode()
        stream += f"committer Test <test@example.com> {seconds} +0530\n".encode() + _data(subject)
        for at, parent in enumerate(self.hashes[-1:] if parents is None else parents):
            stream += f"{'merge' if at else 'from'} {parent}\n".encode()
        for path, content in files.items():
            quoted = b'"' + b"".join(b"\\%03o" % byte for byte in path.encode(errors="surrogateescape")) + b'"\n'
            if content is None:
                stream += b"D " + quoted
            elif isinstance(content, tuple):
                stream += f"M {' '.join(content)} ".encode() + quoted
            else:
                stream += b"M 644 inline " + quoted + _data(content)
        subprocess.run(["git", "fast-import", "--quiet", "--force"], cwd=self.folder, input=stream, check=True)
        self.hashes.append(git(self.folder, "rev-parse", "main").strip())
        return self.hashes[-1]

    def read(self, *hashes):
        return read_commits(self.folder, hashes)


def _data(content):
    raw = content if isinstance(content, bytes) else content.encode()
    return b"data %d\n%s\n" % (len(raw), raw)


def record(subject, files, parents=()):
    """The record of a commit whose hash is its subject. `files` has each path's text before and after."""
    touched = {path: TouchedFile(path, added=1, removed=1) for path in files}
    versions = [
        FileVersions(touched[path], *(outline_of(path, text.encode()) for text in texts))
        for path, texts in files.items()
        if is_source(path)
    ]
    touched |= {file.path: file for file in with_functions(versions)}
    return Commit(subject, tuple(parents), subject, "Test", TIME, tuple(touched.values()))
