import pytest

from secagg_bench.base.errors import InputError
from secagg_bench.cli.folder import UserFolder, check_folder


def test_no_break_spaces_from_a_web_page_separate_like_spaces(tmp_path):
    text = "study:\n\xa0\xa0title:\xa010\xa0dB\nsizes:\n-\xa01\n"
    (tmp_path / "a.yaml").write_text(text, encoding="utf-8")
    config = UserFolder("user", f"user://{tmp_path}").load_config("a").config
    assert config == {"study": {"title": "10\xa0dB"}, "sizes": [1]}


@pytest.mark.parametrize("name", ["mine.YAML", "mine.Yml", "mine.yaml.TXT"])
def test_an_extension_in_capitals_is_pointed_out(tmp_path, name):
    (tmp_path / "scheme").mkdir()
    (tmp_path / "scheme" / "other.yaml").touch()
    check_folder(tmp_path)
    (tmp_path / "scheme" / name).touch()
    with pytest.raises(InputError, match=f"does not read .*{name}"):
        check_folder(tmp_path)
