#!/usr/bin/env bash
# Adds the build's results and commits to the lake, and pushes it.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lake_branch.sh"
repository=()
if git rev-parse --git-dir >/dev/null 2>&1; then
    repository=(--git .)
fi
for attempt in 1 2 3 4 5; do
    # With a rejected file or profile (status 3), the rest is still worth storing.
    status=0
    benchlake ingest "$RESULTS" ${PROFILE:+--profile "$PROFILE"} --lake "$LAKE" --job "$JOB" "${repository[@]}" || status=$?
    ((status == 0 || status == 3)) || exit "$status"
    lake_git add --all
    lake_git commit --quiet --allow-empty --message "Add build $GITHUB_RUN_NUMBER of $JOB"
    if lake_git push --quiet origin "HEAD:refs/heads/$BRANCH"; then
        exit "$status"
    fi
    # Another build may have pushed first, so start again from its lake.
    sleep "$attempt"
    fetch_lake
done
echo "::error::The lake could not be pushed. The workflow needs the permission 'contents: write'."
exit 1
