# One machine, with the corpus in MinIO. It ingests $PDFS, then serves http://127.0.0.1:8765.
#   PDFS=~/papers DRPIXEL_API_KEY=... MINIO_PASSWORD=... docker compose -f infra/compose.yaml up --build
name: drpixel

x-drpixel: &drpixel
  build: {context: .., dockerfile: infra/Dockerfile}
  init: true
  shm_size: 2gb  # Ray's object store
  environment:
    DRPIXEL_CORPUS: s3://drpixel/corpus
    DRPIXEL_API_KEY: ${DRPIXEL_API_KEY:?choose the key that clients will send}
    AWS_ENDPOINT_URL: http://minio:9000
    AWS_ACCESS_KEY_ID: drpixel
    AWS_SECRET_ACCESS_KEY: &password ${MINIO_PASSWORD:?choose one of at least 8 characters}
  volumes:
    - ${PDFS:?name a folder of PDFs by its full path}:/pdfs:ro
    - models:/home/drpixel/.cache

services:
  minio:
    image: minio/minio:RELEASE.2025-09-07T16-13-09Z
    entrypoint: [sh, -c, "mkdir -p /data/drpixel && exec minio server /data"]  # the folder is the bucket
    environment:
      MINIO_ROOT_USER: drpixel
      MINIO_ROOT_PASSWORD: *password
      MINIO_UPDATE: "off"
      MINIO_BROWSER: "off"
    volumes: [corpus:/data]
    restart: unless-stopped
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 2s
      retries: 30

  ingest:
    <<: *drpixel
    command: [python, jobs/ingest.py, /pdfs, --corpus, s3://drpixel/corpus]
    depends_on:
      minio: {condition: service_healthy}

  serve:
    <<: *drpixel
    ports: [127.0.0.1:8765:8765]
    restart: unless-stopped
    stop_grace_period: 40s
    depends_on:
      ingest: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, wget, -qO-, http://127.0.0.1:8765/health]
      start_period: 10m  # the first start downloads the reader

volumes:
  corpus:
  models:
