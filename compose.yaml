# Postgres, Dagster, MCP and Ollama on one host. docs/operations.md has the steps.
name: knowledge-pipeline

x-pipeline: &pipeline
  build: .
  init: true
  restart: unless-stopped
  environment:
    KNOWLEDGE_STORE__URL: postgresql://knowledge@postgres/knowledge
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    KNOWLEDGE_EMBEDDING__PROVIDER: ollama
    KNOWLEDGE_EMBEDDING__MODEL: nomic-embed-text
    KNOWLEDGE_EMBEDDING__URL: http://ollama:11434
    KNOWLEDGE_SERVER__HOST: 0.0.0.0
  volumes: [home:/knowledge]
  configs: [workspace]
  depends_on:
    postgres: {condition: service_healthy}

services:
  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    shm_size: 1gb
    command: [postgres, -c, shared_buffers=1GB, -c, max_connections=200, -c, jit=off]
    environment:
      POSTGRES_USER: knowledge
      POSTGRES_PASSWORD: *password
    volumes: [postgres:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=knowledge]
      interval: 5s
      retries: 24

  mcp:
    <<: *pipeline
    command: [knowledge-pipeline, mcp, --http, --no-housekeeping]
    ports: ["127.0.0.1:8765:8765"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8765/readyz')"]
      start_period: 30s

  # Runs execute here. Whoever reaches this port can run code, so it is not published.
  dagster-code:
    <<: *pipeline
    command: [dagster, api, grpc, --host=0.0.0.0, --port=4000, --module-name=knowledge_pipeline.operations.location, --attribute=defs]

  dagster-webserver:
    <<: *pipeline
    command: [dagster-webserver, --host=0.0.0.0, --port=3000, --workspace=/workspace]
    ports: ["127.0.0.1:3000:3000"]

  dagster-daemon:
    <<: *pipeline
    command: [dagster-daemon, run, --workspace=/workspace]

  ollama:
    image: ollama/ollama
    restart: unless-stopped
    environment:
      OLLAMA_NO_CLOUD: "1"
    volumes: [ollama:/root/.ollama]
    healthcheck:
      test: [CMD, ollama, list]
      interval: 5s
      retries: 24

  ollama-pull:
    image: ollama/ollama
    restart: on-failure
    command: [pull, nomic-embed-text]
    environment:
      OLLAMA_HOST: http://ollama:11434
    depends_on:
      ollama: {condition: service_healthy}

configs:
  workspace:
    content: |
      load_from:
        - grpc_server: {host: dagster-code, port: 4000, location_name: knowledge_pipeline}

volumes:
  home:
  ollama:
  postgres:
