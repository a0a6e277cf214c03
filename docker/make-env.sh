#!/bin/sh
# Writes random secrets to .env, which only you may read. It never replaces that file.
set -euC
umask 077
for name in ADMIN_SECRET PUSH_SECRET INGEST_SECRET DASHBOARD_SECRET BENCHLAKE_WRITE_TOKEN; do
    echo "$name=$(od -An -N20 -tx1 /dev/urandom | tr -d ' \n')"
done >"$(dirname "$0")/.env"
