"""Which key of the plain format a column's name stands for, whatever its case, spaces and punctuation."""

import re
from functools import lru_cache

PARAMETER = "parameter"
"""The key of every name that is not known."""
DETAIL = "detail"
FACT = "fact"
"""One entry of `environment`."""

# Each key of the format, and the other names that stand for it.
_SPELLINGS = {
    "test": "name test_name test_id test_case benchmark benchmark_name bench bench_name full_name",
    "params": "parameters param parameter args arguments",
    "metric": "metric_name measure",
    "value": "val score mean avg average measurement result",
    "samples": "values measurements timings",
    "stdev": "stddev std sd std_deviation standard_deviation",
    "unit": "units uom time_unit score_unit unit_of_measure",
    "better": "direction",
    "higher_is_better": "bigger_is_better larger_is_better greater_is_better more_is_better",
    "lower_is_better": "smaller_is_better less_is_better",
    "passed": "pass ok success successful succeeded is_passed is_ok is_success valid correct verified",
    "status": "state outcome verdict conclusion test_status test_result result_status run_status pass_fail",
    "failed": "fail is_failed timeout timed_out crashed error_occurred has_error is_error",
    "skipped": "skip is_skipped",
    "exit_code": "exit_status return_code rc",
    "error": "err error_message error_msg exception failure failure_message failure_reason",
    "message": "msg reason",
    "duration": "duration_s duration_sec duration_seconds",
    "telemetry": "",
    "profile": "",
    "trial": "trial_id trial_number repeat repetition repetition_index rep replicate "
    "iteration iter round sample attempt",
    "job": "job_name",
    "build": "build_id build_number build_num build_no run_id run_number pipeline_id",
    "testbed": "",
    "time": "date day timestamp ts datetime start_time started started_at created created_at run_at run_date when "
    "time_utc date_utc timestamp_utc measured_at recorded_at generated_at unix_time",
    "version": "dut_version",
    "commit": "sha hash rev revision commit_id commit_sha commit_hash git_commit git_sha git_hash git_rev git_revision",
    "commit_time": "commit_date commit_timestamp committed committed_at committer_date",
    "commit_subject": "",
    "branch": "branch_name git_branch",
    "pull_request": "pr pr_number merge_request",
    "repository": "repo repo_url repository_url git_repo",
    "release": "",
    "hosts": "host hostname hostnames",
    "tags": "tag",
    "environment": "env",
    "details": "",
    "tree_side": "",
    "tree_repeat": "",
    "name_params": "",
    "exported_suite": "name_suite",
}
# Notes and further statistics. They stay in the source, and are no part of a test's id.
_DETAILS = (
    "min max minimum maximum median variance var stderr sem mad iqr q1 q3 cv rsd range margin ci ci_low ci_high "
    "lower upper lower_bound upper_bound lower_value upper_value score_error outliers iterations iters rounds runs "
    "repeats repetitions trials loops sample_count num_samples n_samples id uuid run job_id note notes "
    "comment comments remark remarks description title extra author user commit_message subject "
    "url link run_url build_url log end_time finished_at schema generator generated_by"
)
# These name the test only where no other column does. Beside one, they are its parameters.
STAND_INS_FOR_TEST = ("series", "scenario", "case", "workload", "function")

_PREFIXED = re.compile(r"(?:(param(?:eter)?s?)[._:]|(env(?:ironment)?)[.:]|(details?)[.:])\s*(.+)", re.IGNORECASE)
_STATISTIC = re.compile(r"p[0-9]{2,4}|scoreerror[0-9]*")


def fold_name(name: str) -> str:
    """The name in lower case without spaces or punctuation: `Test Name` and `test_name` are both `testname`."""
    return re.sub(r"[\W_]+", "", name).lower()


_KEYS = {fold_name(name): key for key, names in _SPELLINGS.items() for name in (key, *names.split())}
_KEYS |= dict.fromkeys(map(fold_name, _DETAILS.split()), DETAIL)


@lru_cache(maxsize=1024)
def key_of(name: str) -> str:
    """The key that a column's name stands for. For a name with two meanings, `plain_columns` checks the cells."""
    if prefixed := _PREFIXED.fullmatch(name):
        return PARAMETER if prefixed[1] else FACT if prefixed[2] else DETAIL
    return _KEYS.get(fold_name(name)) or (DETAIL if _STATISTIC.fullmatch(fold_name(name)) else PARAMETER)


def is_prefixed(name: str) -> bool:
    """Whether the name itself says what it is, as `param.size`, `env.cpu` and `detail.url` do."""
    return _PREFIXED.fullmatch(name) is not None


def own_name(name: str) -> str:
    """What a parameter, a fact or a detail is called in the result."""
    prefixed = _PREFIXED.fullmatch(name)
    return prefixed[4] if prefixed else name.strip().lower()
