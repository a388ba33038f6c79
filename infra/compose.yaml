# A Ray head, its workers, and MLflow on PostgreSQL. README.md has the commands.
name: gnnx

x-gnnx: &gnnx
  build: {context: .., dockerfile: infra/Dockerfile}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  shm_size: 2gb

x-ray: &ray
  RAY_AUTH_MODE: token
  RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?see infra/README.md}

services:
  head:
    <<: *gnnx
    command: gnnx cluster head --address head:6379 --cpus 0 --gpus 0
    environment: *ray
    networks: [cluster]
    restart: on-failure

  worker:
    <<: *gnnx
    command: gnnx cluster worker --address head:6379 --cpus ${WORKER_CPUS:-2}
    environment: *ray
    networks: [cluster]
    depends_on: [head]
    restart: on-failure
    deploy:
      replicas: ${WORKERS:-2}

  # It runs only on request, in the folder from which Compose is called.
  gnnx:
    <<: *gnnx
    profiles: [driver]
    # A search is sized at its start, so the workers must have joined.
    entrypoint:
      - sh
      - -c
      - gnnx cluster status --address head:6379 --workers ${WORKERS:-2} --timeout 300 >&2 && exec gnnx "$$@"
      - gnnx
    command: [--help]
    user: ${HOST_USER:-1000:1000}
    environment:
      <<: *ray
      MLFLOW_TRACKING_URI: http://mlflow:5000
      GNNX_CACHE: /project/runs/.cache
    volumes:
      - {type: bind, source: "${PWD:?}", target: /project}
    networks: [cluster, default]
    depends_on:
      worker: {condition: service_started}
      mlflow: {condition: service_healthy}

  mlflow:
    <<: *gnnx
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 1
      --allowed-hosts mlflow:5000,localhost:5000,127.0.0.1:5000
      --backend-store-uri postgresql+psycopg2://mlflow@postgres/mlflow
      --artifacts-destination /project/artifacts
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?see infra/README.md}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    volumes: ["artifacts:/project"]
    networks: [database, default]
    ports: ["127.0.0.1:5000:5000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:5000/health')"]
      interval: 10s
      start_period: 120s
    depends_on:
      postgres: {condition: service_healthy}
    restart: on-failure

  postgres:
    image: postgres:17-bookworm
    user: postgres
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see infra/README.md}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mlflow]
      interval: 5s
      start_period: 60s
    restart: on-failure

networks:
  cluster: {internal: true}
  database: {internal: true}

volumes:
  artifacts:
  database:
