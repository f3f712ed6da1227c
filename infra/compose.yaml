# One machine, with the corpus in SeaweedFS. It ingests $PDFS, then serves http://127.0.0.1:8765.
#   PDFS=~/papers DRPIXEL_API_KEY=... S3_PASSWORD=... docker compose -f infra/compose.yaml up --build
name: drpixel

x-drpixel: &drpixel
  build: {context: .., dockerfile: infra/Dockerfile}
  init: true
  shm_size: 2gb  # Ray's object store
  environment:
    DRPIXEL_CORPUS: s3://drpixel/corpus
    DRPIXEL_API_KEY: ${DRPIXEL_API_KEY:?choose the key that clients will send}
    AWS_ENDPOINT_URL: http://store:8333
    AWS_ACCESS_KEY_ID: drpixel
    AWS_SECRET_ACCESS_KEY: &password ${S3_PASSWORD:?choose the password of the object store}
  volumes:
    - ${PDFS:?name a folder of PDFs by its full path}:/pdfs:ro
    - models:/home/drpixel/.cache

services:
  store:
    image: chrislusf/seaweedfs:4.18  # commits need an atomic If-None-Match, which 4.16 and earlier lack
    command:
      - server  # `mini` would open an admin server without a password on every interface
      - -dir=/data
      - -ip=127.0.0.1  # master, filer and volume server have no authentication, so they stay in the container
      - -ip.bind=127.0.0.1
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0  # as many as fit the disk
      - -volume.preStopSeconds=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: drpixel
      AWS_SECRET_ACCESS_KEY: *password
    volumes: [store:/data]
    restart: unless-stopped
    stop_grace_period: 40s
    healthcheck:  # finds the bucket or creates it, which this version cannot do at start-up
      test: |
        bucket() {
          curl -fsS --aws-sigv4 aws:amz:us-east-1:s3 -u "$$AWS_ACCESS_KEY_ID:$$AWS_SECRET_ACCESS_KEY" \
            -H x-amz-content-sha256:UNSIGNED-PAYLOAD "$$@" http://127.0.0.1:8333/drpixel
        }
        bucket --head || bucket -X PUT
      interval: 5s
      start_period: 2m

  ingest:
    <<: *drpixel
    command: [python, jobs/ingest.py, /pdfs, --corpus, s3://drpixel/corpus]
    depends_on:
      store: {condition: service_healthy}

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
  store:  # not `corpus`, which holds MinIO's files wherever an earlier release ran
  models:
