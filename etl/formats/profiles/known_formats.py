"""The table of profile formats, and of the profilers' files that are refused with what to do instead."""

import re
from collections.abc import Callable
from typing import NamedTuple

from benchlake.etl.formats.profiles import callgrind, cpuprofile, folded, jfr, perf_script, pprof, speedscope
from benchlake.models.profiles.profile import Profile


class Head(NamedTuple):
    """The start of a file's content."""

    data: bytes
    text: str
    """It ends with a line ending if it is the whole content."""


class ProfileFormat(NamedTuple):
    name: str
    recognises: Callable[[Head], bool]
    read: Callable[[bytes], Profile]


# The first row that recognises a file reads it.
FORMATS = (
    ProfileFormat(pprof.NAME, lambda head: pprof.recognises(head.data), pprof.read),
    ProfileFormat(jfr.NAME, lambda head: jfr.recognises(head.text), jfr.read),
    ProfileFormat(cpuprofile.NAME, lambda head: cpuprofile.recognises(head.text), cpuprofile.read),
    ProfileFormat(speedscope.NAME, lambda head: speedscope.recognises(head.text), speedscope.read),
    ProfileFormat(callgrind.NAME, lambda head: callgrind.recognises(head.text), callgrind.read),
    ProfileFormat(perf_script.NAME, lambda head: perf_script.recognises(head.text), perf_script.read),
    ProfileFormat(folded.NAME, lambda head: folded.recognises(head.text), folded.read),
)

# How each file starts, and the error for it.
REFUSED = (
    (
        # marshal's dict, whose first key is a tuple of three. The top bit of a type marks a value that is shared.
        re.compile(rb"[{\xfb](?:[)\xa9]\x03|[(\xa8]\x03\0\0\0)"),
        "cProfile's statistics are marshal data, which is not safe to load; record with `py-spy record --format raw`",
    ),
    (
        re.compile(rb"FLR\0"),
        "a binary JFR recording; convert it with `jfr print --json --events jdk.ExecutionSample --stack-depth 64`",
    ),
    (re.compile(rb"PERFILE2|2ELIFREP"), "perf's binary data; convert it with `perf script` where it was recorded"),
    (
        re.compile(rb"\0{8}\x03\0{15}|heap profile: *\d+:|--- (?:contention|heapz|threadz)"),
        "a profile in one of pprof's older formats; convert it with `pprof -proto PROGRAM FILE`",
    ),
)
