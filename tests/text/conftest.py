import pytest

from tests.text.tiny import MARKERS, TEMPLATE, save_model, sentences


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """The folder of a tiny model, by its architecture."""
    root = tmp_path_factory.mktemp("models")
    return lambda name: str(root / name if (root / name).exists() else save_model(root / name))


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "lines.txt"
    path.write_text("\n".join(sentences(600)), encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def chat_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat") / "llama"
    return str(save_model(folder, chat_template=TEMPLATE, additional_special_tokens=MARKERS))
