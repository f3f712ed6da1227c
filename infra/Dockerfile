# From the repository's root:
#   docker build -f infra/Dockerfile -t drpixel .                           # the cpu profile
#   docker build -f infra/Dockerfile -t drpixel --build-arg EXTRAS=llm .    # with vLLM, for gpu and paper
FROM python:3.14-slim-bookworm

# OpenCV, for OCR, needs the two libraries; vLLM compiles kernels; KubeRay's probes use wget.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgl1 libglib2.0-0 g++ wget \
    && rm -rf /var/lib/apt/lists/*

ARG EXTRAS=""
WORKDIR /app
COPY pyproject.toml README.md ./
COPY drpixel drpixel
RUN pip install --no-cache-dir ".[${EXTRAS}]" && rm -r drpixel
COPY jobs jobs
COPY serve serve

RUN useradd --create-home --uid 1000 drpixel
USER 1000
# No usage reports. Without this file Ray would still ask the cloud metadata addresses who hosts it.
RUN echo '{}' > /home/drpixel/ray_bootstrap_config.yaml && mkdir /home/drpixel/.cache
ENV HOME=/home/drpixel \
    RAY_USAGE_STATS_ENABLED=0 \
    VLLM_NO_USAGE_STATS=1 \
    HF_HUB_DISABLE_TELEMETRY=1 \
    AWS_EC2_METADATA_DISABLED=true

EXPOSE 8765
CMD ["drpixel", "serve", "--host", "0.0.0.0"]
