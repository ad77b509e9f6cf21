import pytest

from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.settings import MAX_FILE_BYTES, load_settings

CLEAN = '[memory]\nwrites = true\n\n[connections.shop]\nurl = "sqlite:///shop.db"\n'


def load(folder, content):
    (folder / "knowledge.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings(folder)


def test_with_no_file_writes_are_off_and_everything_is_on_loopback(tmp_path):
    settings = load_settings(tmp_path / "absent")
    assert (settings.memory.writes, settings.server.url) == (False, "http://127.0.0.1:8765")


@pytest.mark.parametrize("saved", ["\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), "\n\n" + CLEAN.rstrip()])
def test_a_file_as_an_editor_saves_it_reads_like_a_clean_one(tmp_path, saved):
    assert load(tmp_path, saved) == load(tmp_path, CLEAN)


def test_the_environment_overrides_one_key_and_keeps_its_neighbours(tmp_path, monkeypatch):
    monkeypatch.setenv("KNOWLEDGE_MEMORY__SHARE_UNREVIEWED", "true")
    monkeypatch.setenv("KNOWLEDGE_CONNECTIONS__SHOP__URL", "sqlite:///other.db")
    settings = load(tmp_path, CLEAN)
    assert (settings.memory.writes, settings.memory.share_unreviewed) == (True, True)
    assert settings.connections["shop"].url.get_secret_value() == "sqlite:///other.db"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[memory]\nwrite = true", "unknown key `memory.write`. Did you mean `writes`?"),
        ("[Memory]\nwrites = true", "Did you mean `memory`?"),
        ("_env_file = 'x'", "unknown key `_env_file`"),
        ("home = '/elsewhere'", "unknown key `home`"),
        ("[connections.shop]\nuri = 'postgresql://u:hunter2@h/d'", "Did you mean `url`?"),
        ("[connections]\nshop = 'postgresql://u:hunter2@h/d'", "Write [connections.shop], and under it `url = "),
        ("writes = true", "unknown key `writes`. It belongs under [memory]."),
        ("[memory]\nambient_notes = 3", "It belongs under [recall]."),
        ("[store]\nhostname = 'h'", "The nearest that exist: `programs`, `server_url`, `url`."),
        ("[store]\nurl = postgresql://u:hunter2@h/d", "line 2"),
        ("[embedding]\nprovider = 'olama'", "'ollama'"),
        ("[query]\ntimeout_seconds = nan", "`query.timeout_seconds`"),
        ("[query]\ntimeout_seconds = inf", "`query.timeout_seconds`"),
        ("[personas.auditor]\ntools = ['execute_querry']", "Did you mean `execute_query`?"),
        ("[personas.auditor]\ntools = ['apply_knowledge']", "only the admin persona"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("a = " + "[" * 100_000, "not valid TOML"),
        ("#" * (MAX_FILE_BYTES + 1), "over 1,000,000 bytes"),
    ],
    ids=range(18),
)
def test_a_broken_file_is_refused_with_its_cause_and_no_password(tmp_path, content, cause):
    with pytest.raises(KnowledgeError) as refused:
        load(tmp_path, content)
    assert cause in refused.value.message
    assert "hunter2" not in refused.value.message
