import pytest

from llmkg.errors import InputError
from llmkg.qa.presets import load_preset


def test_a_file_changes_only_what_it_names(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text("depth = 4\n[score]\nhops = -1\n")
    mine, default = load_preset(str(path)), load_preset("default")
    assert (mine.depth, mine.width) == (4, default.width)
    assert mine.score == default.score | {"hops": -1}


def test_tog_r_is_tog_without_entity_scores():
    assert [load_preset(name).score_entities for name in ("tog", "tog-r")] == [True, False]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dept = 4", "'dept' is none of"),
        ("depth = 0", "depth takes"),
        ('depth = "4"', "depth takes"),
        ('method = "magic"', "method is"),
        ("[score]\nmodel = 0", "above 0"),
        ("depth", "TOML"),
    ],
)
def test_a_bad_preset_names_its_fault(tmp_path, text, cause):
    path = tmp_path / "mine.toml"
    path.write_text(text)
    with pytest.raises(InputError, match=cause):
        load_preset(str(path))
