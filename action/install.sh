#!/usr/bin/env bash
# Installs this version of benchlake, unless the workflow has put one on the PATH.
set -euo pipefail
if command -v benchlake >/dev/null; then
    exit 0
fi
home="$RUNNER_TEMP/benchlake"
python3 -m venv "$home/venv"
"$home/venv/bin/pip" install --quiet --constraint "$GITHUB_ACTION_PATH/requirements.lock" "$GITHUB_ACTION_PATH"
# Only the command joins the PATH, so that `python` stays the workflow's own.
mkdir -p "$home/bin"
ln -sf "$home/venv/bin/benchlake" "$home/bin/"
echo "$home/bin" >>"$GITHUB_PATH"
