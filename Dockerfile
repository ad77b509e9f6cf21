FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE dagster.yaml ./
COPY sql sql
COPY knowledge_pipeline knowledge_pipeline
RUN python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --constraint constraints.txt ".[celery,datahub,duckdb,trino]"

FROM python:3.13-slim
RUN useradd --create-home --uid 10001 knowledge \
    && install -d -o knowledge -m 700 /knowledge /dagster
COPY --from=build /opt/venv /opt/venv
COPY dagster.yaml /dagster/
ENV PATH=/opt/venv/bin:$PATH KNOWLEDGE_HOME=/knowledge DAGSTER_HOME=/dagster
USER knowledge
WORKDIR /dagster
EXPOSE 8765
CMD ["knowledge-pipeline", "mcp", "--http"]
