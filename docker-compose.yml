# The API and a worker on one volume. The profile `cluster` adds Postgres and S3.
# Settings go in .env, and docs/operations.md explains the rest.

x-canthus: &canthus
  build: .
  image: canthus
  pull_policy: never
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 45s
  volumes: ["data:/data"]
  env_file:
    - path: .env
      required: false
  # These may also come from your shell.
  environment:
    CANTHUS_API_KEY:
    CANTHUS_DETECT_KEY:
    CANTHUS_DATABASE_URL:
    CANTHUS_STORE_URL:
    AWS_ENDPOINT_URL:
    AWS_REGION:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
  depends_on:
    postgres: { condition: service_healthy, required: false }
    s3: { condition: service_healthy, required: false }
  logging:
    driver: local

services:
  api:
    <<: *canthus
    command: [serve, --no-worker]
    ports: ["${API_PORTS:-8000}:8000"]

  worker:
    <<: *canthus
    image: canthus-worker
    command: [worker]
    # Between containers only this lets detection go first.
    cpu_shares: 64
    healthcheck:
      disable: true

  postgres:
    profiles: [cluster]
    image: postgres:18.1-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: canthus
      POSTGRES_PASSWORD:
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, canthus]
      interval: 3s
      retries: 20

  s3:
    profiles: [cluster]
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only its S3 gateway, which asks for these credentials, listens beyond the container.
    command: [server, -dir=/data, -ip=127.0.0.1, -ip.bind=127.0.0.1, -s3, -s3.ip.bind=0.0.0.0,
              -s3.port.iceberg=0, -master.telemetry=false, -master.volumeSizeLimitMB=1024, -volume.max=0]
    environment:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 3s
      retries: 20

volumes:
  data:
  postgres:
  s3:
