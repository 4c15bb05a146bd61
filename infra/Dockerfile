# From the repository's root: docker build -f infra/Dockerfile -t protpair .
FROM python:3.11-slim-bookworm

# KubeRay's health probes use wget.
RUN apt-get update \
    && apt-get install -y --no-install-recommends mmseqs2 ncbi-blast+ wget \
    && rm -rf /var/lib/apt/lists/*
# On Linux this torch includes CUDA, so one image serves CPU and GPU nodes.
RUN pip install --no-cache-dir torch==2.13.0 psycopg2-binary

WORKDIR /app
COPY pyproject.toml README.md ./
COPY platform platform
RUN pip install --no-cache-dir '.[esm]'
COPY pipelines pipelines
COPY serve serve
COPY tune tune

# Ray asks cloud metadata addresses where it runs unless its home holds this file.
RUN useradd --create-home --uid 1000 protpair \
    && echo '{}' > /home/protpair/ray_bootstrap_config.yaml \
    && install -d -o protpair /data
USER protpair
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled MLFLOW_DISABLE_TELEMETRY=true
WORKDIR /data
CMD ["protpair", "--help"]
