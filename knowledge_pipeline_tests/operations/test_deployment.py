"""What can be checked of the Dockerfile and the compose file without a container engine."""

import tomllib

import yaml

from knowledge_pipeline.settings import load_settings
from knowledge_pipeline_tests.programs import ROOT

COMPOSE = yaml.safe_load((ROOT / "compose.yaml").read_text())


def test_the_image_is_given_every_file_that_the_wheel_is_built_from():
    build = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = build["tool"]["hatch"]["build"]["targets"]["wheel"]
    lines = [line.split() for line in (ROOT / "Dockerfile").read_text().splitlines()]
    copied = {name for words in lines if words[:1] == ["COPY"] and "--from" not in words[1] for name in words[1:-1]}

    assert {build["project"]["readme"], *wheel["packages"], *wheel["force-include"]} <= copied
    assert all((ROOT / name).exists() for name in copied)
    assert {f"!{name}" for name in copied} <= set((ROOT / ".dockerignore").read_text().split())


def test_the_compose_environment_is_valid_settings_that_name_its_services(tmp_path, monkeypatch):
    for name, value in COMPOSE["x-pipeline"]["environment"].items():
        monkeypatch.setenv(name, value)
    settings = load_settings(tmp_path)

    assert "@postgres/" in settings.store.url.get_secret_value()
    assert settings.embedding.url == "http://ollama:11434"
    assert COMPOSE["services"]["ollama-pull"]["command"] == ["pull", settings.embedding.model]


def test_compose_publishes_only_mcp_and_the_ui_and_only_on_loopback():
    ports = [port for service in COMPOSE["services"].values() for port in service.get("ports", [])]

    assert ports == ["127.0.0.1:8765:8765", "127.0.0.1:3000:3000"]
