"""Errors that users can expect. Each message is one line with the cause and the cure."""

from benchlake.models.redaction.redactor import redact


class BenchlakeError(Exception):
    """The work could not be done."""

    def __str__(self) -> str:
        """The message, less any credentials in the addresses that it names: it goes to logs, pages and the lake."""
        return redact(super().__str__())


class UsageError(BenchlakeError):
    """The request itself is wrong, such as an unknown filter key."""


class UnreadableFileError(BenchlakeError):
    """A result file cannot be loaded. The message gives the cause; the caller adds the file's name."""


class UnknownFormatError(UnreadableFileError):
    """No reader recognises the content, so it may not be a result file at all."""


class FutureTimeError(UnreadableFileError):
    """A result's time has not come yet. The same file may load later, as when this machine's clock is behind."""


class ReplacementError(UnreadableFileError):
    """A file would replace different results that are stored, and is not known to correct them."""


class StorageError(BenchlakeError):
    """A disk or S3 operation failed."""


class MissingObjectError(StorageError):
    """No object has this key."""


class ConflictError(StorageError):
    """Another writer replaced the object first."""


class NewerLakeError(BenchlakeError):
    """The lake was written in a format that this version does not know."""


class DamagedLakeError(BenchlakeError):
    """A file of the lake is not what was written."""
