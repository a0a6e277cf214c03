#!/usr/bin/env bash
# Functions for the branch that holds the lake. They need LAKE, BRANCH and TOKEN.

# Runs git in the lake. The token is passed in variables, so that no file or command line holds it.
lake_git() {
    GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="http.$GITHUB_SERVER_URL/.extraheader" \
        GIT_CONFIG_VALUE_0="Authorization: Basic $(printf 'x-access-token:%s' "$TOKEN" | base64 | tr -d '\n')" \
        git -C "$LAKE" -c user.name=benchlake -c user.email=benchlake@localhost "$@"
}

# Makes LAKE a copy of the branch's newest commit, or an empty lake if there is no such branch.
fetch_lake() {
    local found
    rm -rf "$LAKE"
    git init --quiet --initial-branch lake "$LAKE"
    lake_git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
    found=$(lake_git ls-remote origin "refs/heads/$BRANCH")
    if [[ -z $found ]]; then
        benchlake ingest "$LAKE" --lake "$LAKE"
        echo snapshot/ >"$LAKE/.gitignore"
        return
    fi
    lake_git fetch --quiet --depth 1 origin "refs/heads/$BRANCH"
    lake_git reset --quiet --hard FETCH_HEAD
    if [[ ! -f $LAKE/benchlake.json ]]; then
        echo "::error::The input 'branch' names a branch that holds no lake. Name one that does, or a new one."
        return 1
    fi
}
