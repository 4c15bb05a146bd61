# A Ray head and a worker, with MLflow on PostgreSQL. Ports are published on loopback only.
#   export POSTGRES_PASSWORD=$(openssl rand -hex 16) RAY_AUTH_TOKEN=$(openssl rand -hex 32)
#   export PROTPAIR_API_KEY=$(openssl rand -hex 16)
#   docker compose -f infra/compose.yaml up --build
name: protpair

x-image: &image
  build: { context: .., dockerfile: infra/Dockerfile }

x-ray: &ray
  <<: *image
  shm_size: 2gb
  volumes: ["data:/data"]
  environment:
    MLFLOW_TRACKING_URI: http://mlflow:5000
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set a token for Ray}
    PROTPAIR_API_KEY: ${PROTPAIR_API_KEY:?set a key for the API}
    PROTPAIR_CACHE: /data/cache
    PROTPAIR_JOB_HOME: /data

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set a password for PostgreSQL}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 3s
      retries: 20

  mlflow:
    <<: *image
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --allowed-hosts=mlflow:5000,localhost:5000,127.0.0.1:5000
      - --backend-store-uri=postgresql+psycopg2://mlflow@postgres/mlflow
      - --artifacts-destination=/data/artifacts
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["artifacts:/data"]
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      test: [CMD, wget, --quiet, --output-document=-, "http://127.0.0.1:5000/health"]
      interval: 5s
      retries: 30

  head:
    <<: *ray
    command: [ray, start, --head, --block, --dashboard-host=0.0.0.0, --metrics-export-port=8080]
    ports: ["127.0.0.1:8265:8265", "127.0.0.1:8000:8000", "127.0.0.1:8080:8080"]
    depends_on:
      mlflow: { condition: service_healthy }

  worker:
    <<: *ray
    command: [ray, start, "--address=head:6379", --block]
    restart: on-failure
    depends_on: [head]

volumes:
  artifacts:
  data:
  postgres:
