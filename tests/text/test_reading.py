"""Clients train on the tokens that real training would give them."""

import json

import pandas as pd
import pytest

pytest.importorskip("transformers", reason="needs the extra `hf`")

import transformers

import secagg_bench as sb
from secagg_bench.base.errors import InputError
from secagg_bench.workloads.text import TextWorkload
from tests.text.tiny import MARKERS, save_model, scored, sentences

SECAGG = sb.load_scheme("secagg", clip="auto")
TEXTS = [f"w{at} w{at + 1} café" for at in range(30)]
PROMPT = " ".join(f"w{at}" for at in range(480, 500))


def write(path, lines, encoding="utf-8"):
    path.write_text("".join(f"{line}\n" for line in lines), encoding=encoding)
    return path


def chat(question, answer):
    return [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]


def write_chats(folder, chats):
    return write(folder / "a.jsonl", (json.dumps({"messages": one}) for one in chats))


def texts_of(workload):
    tokenizer = transformers.AutoTokenizer.from_pretrained(workload.model)
    return [tokenizer.decode(row[row >= 0]) for row in workload.load().inputs]


@pytest.mark.parametrize(
    ("name", "lines", "options"),
    [
        ("a.txt", ["\ufeff", *(f" {text}\r" for text in TEXTS)], {}),
        ("a.txt", TEXTS, {"encoding": "cp1252"}),
        ("a.txt", TEXTS, {"encoding": "utf-16"}),
        ("a.csv", ["id,Text", "0,", *(f"1,{text}" for text in TEXTS)], {}),
        ("a.csv", ["a;b", *(f"1;{t}" for t in TEXTS)], {"separator": "semicolon", "column": "b"}),
        ("a.jsonl", [json.dumps({"text": text}) for text in [*TEXTS, None]], {}),
        ("a.json", [json.dumps(TEXTS, indent=1)], {}),
    ],
)
def test_every_form_of_a_file_gives_the_same_texts(models, tmp_path, name, lines, options):
    path = write(tmp_path / name, lines, options.get("encoding", "utf-8"))
    assert texts_of(TextWorkload(path=path, model=models("gpt2"), **options)) == TEXTS


def test_a_number_is_one_label_or_client_however_it_is_written(models, tmp_path):
    rows = (f"{text},{['0', '1', '0.0', '1.0'][at % 4]}" for at, text in enumerate(TEXTS))
    path = write(tmp_path / "a.csv", ["text,n", *rows])
    data = TextWorkload(path=path, model=models("gpt2"), label="n").load()
    assert data.labels.tolist() == [0, 1] * 15


@pytest.mark.parametrize(
    ("name", "lines", "options", "message"),
    [
        ("a.txt", TEXTS, {"encoding": "ascii"}, "workload.encoding"),
        ("a.txt", [f"가{at} 나 w{at}" for at in range(30)], {}, "67% of the tokens .* unknown"),
        ("a.txt", [f"{PROMPT} {text}" for text in TEXTS], {"length": 16}, "Raise workload.length"),
        ("a.txt", TEXTS, {"roles": "user"}, "Leave workload.roles out"),
        ("a.txt", [], {}, "0 distinct text"),
        ("a.csv", ["a,b", "1,2"], {}, "no column 'text'. Set workload.column"),
        ("a.csv", ["text,text", "1,2"], {}, "2 columns named 'text'"),
        ("a.csv", ["text,n", "w1,"], {"label": "n"}, "row 1, has no single value as its label"),
        ("a.jsonl", ['{"text": "w1"}', "{"], {}, "is not JSON"),
        ("a.jsonl", ['{"messages": [{"from": "human"}]}'], {}, "line 1, has neither a text nor"),
        ("a.jsonl", [json.dumps(chat([{"image": "x"}], ""))], {}, "more than text"),
        ("a.jsonl", [json.dumps(chat("a", "b"))], {"roles": "usr"}, "Did you mean 'user'"),
        ("a.jsonl", ['[{"role": "robot", "content": ""}]'], {}, "template refuses.*no robots"),
    ],
)
def test_an_unusable_file_is_explained(chat_model, tmp_path, name, lines, options, message):
    with pytest.raises(InputError, match=message):
        TextWorkload(path=write(tmp_path / name, lines), model=chat_model, **options).load()


def test_the_share_of_unknown_tokens_is_given(models, tmp_path):
    path = write(tmp_path / "a.txt", [f"w{at} 가 w{at + 1} w{at + 2}" for at in range(100)])
    said = TextWorkload(path=path, model=models("gpt2"), clients=4).reading()[0]
    assert "25.0% of the tokens are unknown" in said


@pytest.mark.parametrize(("side", "kept"), [("left", "w2 w3 w4"), ("right", "w0 w1 w2")])
def test_a_text_is_cut_on_the_tokenizers_side(tmp_path, side, kept):
    model = str(save_model(tmp_path / "gpt2", truncation_side=side))
    lines = [" ".join(f"w{at + n}" for n in range(5)) for at in range(20)]
    workload = TextWorkload(path=write(tmp_path / "a.txt", lines), model=model, length=3, clients=2)
    assert texts_of(workload)[0] == kept
    assert "20 were cut to 3 tokens" in workload.reading()[0]


def test_a_marker_in_a_text_is_one_token_and_does_not_stop_the_search(tmp_path):
    model = str(save_model(tmp_path / "gpt2", additional_special_tokens=MARKERS))
    path = write(tmp_path / "a.txt", [f"<|user|>w{at} [EOS] w{at + 1}<|end|>" for at in range(100)])
    assert texts_of(TextWorkload(path=path, model=model))[0] == "<|user|> w0 [EOS] w1 <|end|>"
    assert scored(SECAGG, path=path, model=model)["records_exact"] == 1


@pytest.mark.parametrize("form", ["messages", "bare", "parts", "parquet"])
def test_a_chat_has_the_tokens_of_the_template(chat_model, tmp_path, form):
    chats = [chat(text, "w7") for text in TEXTS]
    path = write_chats(tmp_path, chats)
    if form == "bare":
        write(path, map(json.dumps, chats))
    elif form == "parts":
        write_chats(tmp_path, [chat([{"type": "text", "text": text}], "w7") for text in TEXTS])
    elif form == "parquet":
        pytest.importorskip("pyarrow")
        pd.DataFrame({"messages": chats}).to_parquet(path := tmp_path / "a.parquet")
    workload = TextWorkload(path=path, model=chat_model, clients=2, samples=1)
    tokenizer, task = transformers.AutoTokenizer.from_pretrained(chat_model), workload.draw(0).task
    for row, one in zip(workload.load().inputs, chats, strict=True):
        assert [*task.opening, *row[row >= 0]] == tokenizer.apply_chat_template(one)["input_ids"]
    assert "30 chats" in workload.reading()[0]


def test_roles_choose_the_turns_with_a_template_or_without(models, chat_model, tmp_path):
    path = write_chats(tmp_path, [chat(text, "w7") for text in TEXTS])
    own = texts_of(TextWorkload(path=path, model=chat_model, roles=["user"]))[0]
    assert own.endswith("<|end|> <|user|> w0 w1 café <|end|>")
    assert texts_of(TextWorkload(path=path, model=models("gpt2"), roles="user")) == TEXTS
    plain = TextWorkload(path=path, model=models("gpt2"), column="messages", clients=2)
    assert texts_of(plain)[0] == "w0 w1 café w7"
    assert "no chat template" in plain.reading()[0]


def test_a_changed_template_makes_results_stale(tmp_path):
    model = save_model(tmp_path / "llama", chat_template="{{ messages[0].content }}")
    path = write_chats(tmp_path, [chat(text, "w7") for text in TEXTS])
    workload = TextWorkload(path=path, model=str(model))
    before = workload.fingerprint(), texts_of(workload)[0]
    (model / "chat_template.jinja").write_text("w9 {{ messages[0].content }}")
    assert workload.fingerprint() != before[0]
    assert texts_of(workload)[0] == f"w9 {before[1]}"


@pytest.mark.slow
def test_chats_are_copied_and_their_template_is_no_leak(chat_model, tmp_path):
    path = write_chats(tmp_path, [chat(text, "w7 w8") for text in sentences(300)])
    options = {"path": path, "model": chat_model, "clients": 3, "length": None}
    row = scored(SECAGG, **options)
    assert (row["records_exact"], row["tokens_in_place"], row["failures"]) == (1, 1, ())
    noisy = scored(sb.load_scheme("secagg_dp", noise_multiplier=1.0), **options)
    assert noisy["records_exact"] == 0
    assert noisy["tokens_in_place"] < 0.1
