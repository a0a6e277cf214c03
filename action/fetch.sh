#!/usr/bin/env bash
# Fetches the lake into a new folder, and gives its path as an output.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lake_branch.sh"
LAKE=$(mktemp --directory --tmpdir="$RUNNER_TEMP" lake-XXXXXX)
fetch_lake
echo "path=$LAKE" >>"$GITHUB_OUTPUT"
