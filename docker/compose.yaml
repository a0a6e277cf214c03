# MinIO, a scheduled ingest and the dashboard. Run ./make-env.sh first; docs/deploy.md has the rest.
name: benchlake

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-minio: &minio
  <<: *confined
  image: ${MINIO_IMAGE:-minio/minio:RELEASE.2025-01-20T14-49-07Z}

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
    - /tmp
  depends_on:
    setup:
      condition: service_completed_successfully

x-lake: &lake
  AWS_ENDPOINT_URL: http://minio:9000
  AWS_DEFAULT_REGION: us-east-1
  BENCHLAKE_LAKE: s3://bench-lake/lake

services:
  minio:
    <<: *minio
    command: [server, /data]
    restart: unless-stopped
    environment:
      MINIO_ROOT_USER: admin
      MINIO_ROOT_PASSWORD: &root-password ${MINIO_ROOT_PASSWORD:?run ./make-env.sh}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["minio:/data"]
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 5s
      start_period: 30s

  setup:
    <<: *minio
    entrypoint: [sh, setup-minio.sh]
    command: ["http://minio:9000"]
    working_dir: /setup
    environment:
      MINIO_ROOT_PASSWORD: *root-password
      PUSH_SECRET: ${PUSH_SECRET:?run ./make-env.sh}
      INGEST_SECRET: &ingest-secret ${INGEST_SECRET:?run ./make-env.sh}
      DASHBOARD_SECRET: &dashboard-secret ${DASHBOARD_SECRET:?run ./make-env.sh}
    volumes:
      - ./setup-minio.sh:/setup/setup-minio.sh:ro
      - ./policies:/setup/policies:ro
    depends_on:
      minio:
        condition: service_healthy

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
  minio:
