#!/bin/sh
# Makes the buckets, and a user for each role, on the MinIO at the URL $1. It is safe to run again.
set -eu

add_user() {
    mc admin policy create lab "$1" "policies/$1.json"
    mc admin user add lab "$1" "$2"
    mc admin policy attach lab "$1" --user "$1"
}

mc alias set lab "$1" admin "$MINIO_ROOT_PASSWORD"
mc mb --ignore-existing lab/bench-results lab/bench-lake
add_user push "$PUSH_SECRET"
add_user ingest "$INGEST_SECRET"
add_user dashboard "$DASHBOARD_SECRET"
