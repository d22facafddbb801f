import pytest

from llmkg.cli import main
from llmkg.errors import InputError
from llmkg.settings import Settings


@pytest.fixture
def written(tmp_path, monkeypatch):
    monkeypatch.delenv("LLMKG_CONFIG")
    monkeypatch.chdir(tmp_path)
    return lambda text: (tmp_path / "llmkg.toml").write_text(text, "utf-8-sig")


def test_an_option_beats_the_environment_which_beats_the_file(written, monkeypatch):
    written('model = "a"\r\nbase-url = "http://b"\r\ntimeout = 5\r\nno_llm = true\r\n')
    monkeypatch.setenv("LLMKG_MODEL", "c")
    monkeypatch.setenv("LLMKG_TIMEOUT", "7.5")
    options = {"timeout": "9", "dtype": None, "header": "no"}
    settings = Settings.taken_from(options)
    assert settings == Settings(model="c", base_url="http://b", timeout=9.0, no_llm=True)
    assert options == {"header": "no"}


def test_a_path_in_the_file_starts_from_its_folder(tmp_path, monkeypatch):
    (tmp_path / "prompts").mkdir()
    (tmp_path / "own.toml").write_text('prompts = "prompts"\npreset = "tog"')
    monkeypatch.setenv("LLMKG_CONFIG", str(tmp_path / "own.toml"))
    assert Settings.taken_from({}) == Settings(prompts=str(tmp_path / "prompts"), preset="tog")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('api_key = "hunter2"', "Credentials belong in the environment"),
        ('timeout = "soon"', "timeout in llmkg.toml takes a number"),
        ("timeout = 0", "above 0"),
        ("model = 3", "takes a text"),
        ("model = hunter2", "Cannot read the settings in llmkg.toml"),
    ],
)
def test_a_bad_setting_is_named(written, text, cause):
    written(text)
    with pytest.raises(InputError, match=cause) as raised:
        Settings.taken_from({})
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "url", ["neo4j://ana:hunter2@localhost", "bolt://localhost?password=hunter2", "x://hunter2"]
)
def test_a_secret_in_a_url_is_refused_unseen(url, capsys):
    assert main(["info", url]) == main(["load", "a.tsv", "--into", url]) == 2
    assert "hunter2" not in "".join(capsys.readouterr())


def test_a_secret_in_the_base_url_is_not_shown():
    assert "hunter2" not in repr(Settings(base_url="http://ana:hunter2@localhost"))
