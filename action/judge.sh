#!/usr/bin/env bash
# Judges the build. The gate's status and the path of its summary are outputs, so that the later steps still run.
set -euo pipefail
summary=$(mktemp --tmpdir="$RUNNER_TEMP" summary-XXXXXX)
read -ra more <<<"$OPTIONS"
status=0
if [[ -n $COMMAND && -n $BASE ]]; then
    # HEAD is the pull request merged into its base branch, which may have moved on since the event.
    if [[ $GITHUB_REF == refs/pull/*/merge && $(git rev-parse HEAD) == "$GITHUB_SHA" ]]; then
        range=HEAD^1..HEAD
    else
        range="$BASE...HEAD"
    fi
    benchlake ab "$range" ${BUILD:+--build "$BUILD"} --summary "$summary" "${more[@]}" -- "$COMMAND" || status=$?
else
    benchlake check "$RESULTS" ${PROFILE:+--profile "$PROFILE"} --lake "$LAKE" --job "$JOB" --allow-short-trend \
        --summary "$summary" "${more[@]}" || status=$?
fi
# Otherwise the comment would go on showing the verdict on an earlier push.
if [[ ! -s $summary ]]; then
    printf '## Not judged\n\nbenchlake ended with status %s. The cause is in the log of the run.\n' "$status" >"$summary"
fi
cat "$summary" >>"$GITHUB_STEP_SUMMARY"
printf 'status=%s\nsummary=%s\n' "$status" "$summary" >>"$GITHUB_OUTPUT"
