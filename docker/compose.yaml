# An S3 server, a scheduled ingest and the dashboard. docs/deploy.md has the two commands to run first.
name: benchlake

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-benchlake: &benchlake
  <<: *confined
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  read_only: true
  restart: unless-stopped
  volumes:
    - ./benchlake.toml:/data/benchlake.toml:ro
    - ./buckets.py:/setup/buckets.py:ro
    - /tmp
  depends_on:
    setup:
      condition: service_completed_successfully

x-lake: &lake
  AWS_ENDPOINT_URL: http://s3:9000
  AWS_DEFAULT_REGION: us-east-1
  BENCHLAKE_LAKE: s3://bench-lake/lake

services:
  s3:
    <<: *confined
    image: ${S3_IMAGE:-chrislusf/seaweedfs:4.18}
    user: "1000:1000" # the image's own, who owns /data
    entrypoint: [sh, /setup/start-s3.sh]
    command:
      - -dir=/data
      # The parts behind the S3 gateway ask for no keys, so they listen only inside the container.
      - -ip=127.0.0.1
      - -s3.ip.bind=0.0.0.0
      - -s3.port=9000
      - -s3.port.iceberg=0
      - -s3.iam=false
      - -master.peers=none
      - -master.telemetry=false
      # As many files of this size as the disk has room for.
      - -master.volumeSizeLimitMB=256
      - -volume.max=0
      - -volume.preStopSeconds=0
    restart: unless-stopped
    stop_grace_period: 1m
    environment:
      ADMIN_SECRET: &admin-secret ${ADMIN_SECRET:?run ./make-env.sh}
      PUSH_SECRET: ${PUSH_SECRET:?run ./make-env.sh}
      INGEST_SECRET: &ingest-secret ${INGEST_SECRET:?run ./make-env.sh}
      DASHBOARD_SECRET: &dashboard-secret ${DASHBOARD_SECRET:?run ./make-env.sh}
      # The gateway's gRPC port changes users without asking for keys. TLS without a certificate closes it to everyone.
      WEED_GRPC_CA: /dev/null
      WEED_GRPC_S3_CERT: /dev/null
      WEED_GRPC_S3_KEY: /dev/null
    ports: ["127.0.0.1:9000:9000"]
    volumes:
      - data:/data
      - ./start-s3.sh:/setup/start-s3.sh:ro
      - ./policies:/setup/policies:ro
    healthcheck:
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:9000/healthz"]
      interval: 5s
      start_period: 60s

  setup:
    <<: *benchlake
    entrypoint: [python, /setup/buckets.py]
    command: [create, bench-results, bench-lake]
    restart: "no"
    environment: &admin
      <<: *lake
      AWS_ACCESS_KEY_ID: admin
      AWS_SECRET_ACCESS_KEY: *admin-secret
    healthcheck:
      disable: true
    depends_on:
      s3:
        condition: service_healthy

  expiry:
    <<: *benchlake
    entrypoint: [sh, -c]
    command: ['while :; do python /setup/buckets.py expire bench-lake --days "$$KEEP_DAYS"; sleep 1d || exit; done']
    environment:
      <<: *admin
      KEEP_DAYS: ${KEEP_DAYS:-30}
    healthcheck:
      disable: true

  etl:
    <<: *benchlake
    entrypoint: [sh, -c]
    command: ['while :; do benchlake ingest s3://bench-results --json; sleep "$$INGEST_PAUSE" || exit; done']
    environment:
      <<: *lake
      AWS_ACCESS_KEY_ID: ingest
      AWS_SECRET_ACCESS_KEY: *ingest-secret
      INGEST_PAUSE: ${INGEST_PAUSE:-5m}
    healthcheck:
      disable: true

  dashboard:
    <<: *benchlake
    environment:
      <<: *lake
      AWS_ACCESS_KEY_ID: dashboard
      AWS_SECRET_ACCESS_KEY: *dashboard-secret
      BENCHLAKE_ALLOWED_HOSTS: ${BENCHLAKE_ALLOWED_HOSTS:-localhost}
      BENCHLAKE_WRITE_TOKEN: ${BENCHLAKE_WRITE_TOKEN:-}
    ports: ["127.0.0.1:8050:8050"]

volumes:
  # Compose never deletes an external volume, not even with `down --volumes`.
  data:
    name: benchlake-data
    external: true
