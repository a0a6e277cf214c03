#!/bin/sh
# Starts SeaweedFS with a user for each policy. The arguments go to `weed server`.
set -eu
umask 077

user() {
    printf '{"name": "%s", "credentials": [{"accessKey": "%s", "secretKey": "%s"}], %s}' "$1" "$1" "$2" "$3"
}

# SeaweedFS takes a policy as one JSON string.
policy() {
    printf '{"name": "%s", "content": "%s"}' "$1" "$(tr -d '\n' <"$(dirname "$0")/policies/$1.json" | sed 's/"/\\"/g')"
}

users=$(mktemp)
cat >"$users" <<END
{
  "identities": [
    $(user admin "$ADMIN_SECRET" '"actions": ["Admin"]'),
    $(user push "$PUSH_SECRET" '"policyNames": ["push"]'),
    $(user ingest "$INGEST_SECRET" '"policyNames": ["ingest"]'),
    $(user dashboard "$DASHBOARD_SECRET" '"policyNames": ["dashboard"]')
  ],
  "policies": [$(policy push), $(policy ingest), $(policy dashboard)]
}
END
exec weed -logtostderr server -s3 -s3.config="$users" "$@"
