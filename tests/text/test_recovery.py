import numpy as np
import pytest
import torch

pytest.importorskip("transformers", reason="needs the extra `hf`")

import secagg_bench as sb
from secagg_bench.aggregators.plain import Ideal
from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.attacks.recovery.text.probe import Probe
from secagg_bench.attacks.recovery.text.recover import (
    DIVERGED,
    NO_CONTEXT,
    NOT_CAUSAL,
    TOO_MANY,
    recover,
)
from secagg_bench.attacks.recovery.text.span import Span
from secagg_bench.base.errors import InputError
from secagg_bench.workloads.records import Held, Records
from secagg_bench.workloads.text import TextWorkload
from tests.text.tiny import attacked, scored, sentences

SECAGG, PLAIN = sb.load_scheme("secagg", clip="auto"), sb.load_scheme("plain")


def texts(rows):
    return sorted(tuple(row[row >= 0]) for row in rows)


@pytest.fixture
def labelled(tmp_path):
    rows = (f'"{text.replace(chr(34), "")}",{at % 2}' for at, text in enumerate(sentences(100)))
    (tmp_path / "a.csv").write_text("text,mood\n" + "\n".join(rows), encoding="utf-8")
    return {"path": tmp_path / "a.csv", "label": "mood"}


@pytest.mark.parametrize("train", [None, "*.layers.0,*.h.0", "*.c_attn,*.?_proj"])
@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
def test_a_secure_sum_gives_its_sentences_and_no_others(models, corpus, architecture, train):
    train = train and train.split(",")[(architecture == "gpt2") == ("layers" in train)]
    claims, facts = attacked(SECAGG, path=corpus, model=models(architecture), train=train)
    found, private = claims.reconstruction, Records.joined(facts.data()[0].private).inputs
    assert len({len(text) for text in texts(private)}) > 1
    assert texts(found.inputs[found.listed]) == texts(private)
    assert set(found.inputs[~found.listed, 0]) == set(private[private >= 0])
    assert set(found.owners) == {-1}


@pytest.mark.parametrize("architecture", ["bloom", "gpt_neo"])
def test_a_causal_model_that_takes_no_packed_tree_is_searched_too(models, corpus, architecture):
    row = scored(SECAGG, path=corpus, model=models(architecture))
    assert (row["records_exact"], row["failures"]) == (1, ())


def test_a_repeated_first_word_is_found_without_absolute_positions(models, tmp_path):
    lines = [f"w{at} " * (1 + at % 2) + f"w{at + 100} w{at + 200}" for at in range(100)]
    (tmp_path / "a.txt").write_text("\n".join(lines))
    assert scored(SECAGG, path=tmp_path / "a.txt", model=models("bloom"))["records_exact"] == 1


def test_the_embedding_alone_gives_words_and_says_why_no_order(models, corpus):
    row = scored(SECAGG, path=corpus, model=models("llama"), train="*.embed_tokens")
    assert (row["words_found"], row["failures"]) == (1, (NO_CONTEXT,))


def test_adam_shows_the_words_in_an_embedding(models, corpus):
    row = scored(SECAGG, path=corpus, model=models("llama"), optimiser="adam")
    assert (row["words_found"], row["words_right"]) == (1, 1)


def test_clear_updates_give_each_client_its_own(models, corpus):
    claims, facts = attacked(PLAIN, path=corpus, model=models("gpt2"), clients=3, samples=2)
    found = claims.reconstruction
    for client, own in enumerate(facts.data()[0].private):
        assert texts(found.inputs[found.listed & (found.owners == client)]) == texts(own.inputs)


def test_a_causal_classifier_gives_its_sentences(models, labelled):
    assert scored(SECAGG, model=models("gpt2"), **labelled)["records_exact"] == 1


@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
@pytest.mark.slow
def test_past_the_width_the_words_remain(models, corpus, architecture):
    row = scored(SECAGG, path=corpus, model=models(architecture), samples=6)
    assert (row["records_exact"], row["texts_guessed"]) == (0, 0)
    assert min(row["words_found"], row["words_right"]) > 0.85 > 0.65 > row["words_found_baseline"]


@pytest.mark.parametrize(("samples", "failed"), [(1, False), (6, True)])
def test_past_the_width_the_search_says_that_it_could_not_run(models, corpus, samples, failed):
    claims, _ = attacked(SECAGG, path=corpus, model=models("gpt2"), samples=samples)
    assert claims.reconstruction.failures == (TOO_MANY,) * failed


@pytest.mark.parametrize("architecture", ["bert", "distilbert"])
@pytest.mark.slow
def test_an_encoder_gives_words_and_no_score_for_order(models, corpus, labelled, architecture):
    for options in ({"path": corpus}, labelled):
        row = scored(SECAGG, model=models(architecture), **options)
        assert min(row["words_found"], row["words_right"]) > (0.99 if "label" in options else 0.85)
        assert "records_exact" not in row
        assert row["failures"] == (NOT_CAUSAL,)


@pytest.mark.parametrize("options", [{"lora_rank": 4}, {"train": "*.ln_f"}])
def test_where_no_recovery_exists_the_attacker_says_so(models, corpus, options):
    claims, _ = attacked(SECAGG, path=corpus, model=models("gpt2"), **options)
    assert claims.reconstruction is None
    assert "The toolkit reads no text" in claims.note


@pytest.mark.slow
@pytest.mark.parametrize("prompt", ["", "w495 w496 w497 w498 w499 " * 2])
def test_noise_does_not_end_the_search_at_a_shared_start(chat_model, tmp_path, prompt):
    (tmp_path / "a.txt").write_text("\n".join(prompt + text for text in sentences(300)), "utf-8")
    cohort = TextWorkload(path=tmp_path / "a.txt", model=chat_model, clients=3, samples=1).draw(0)
    task, truth, rng = cohort.task, cohort.truth, np.random.default_rng(0)
    mean = cohort.updates(range(3)).mean(0, keepdims=True)
    noisy = mean + rng.normal(0, (0.02 if prompt else 0.1) * mean.std(), mean.shape)
    found = recover(task, Targets(noisy, 3, np.zeros(1)), "", 1, rng)
    held = Held([Records.joined(truth.private)], truth.decoys, truth.test, rng)
    row, _ = task.compare(found, held)
    assert row["tokens_in_place"] > 0.5 > 0.1 > row["tokens_in_place_chance"]


def test_a_text_without_the_public_prompt_is_found_too(models, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(f"w498 w499 w{at} w{at + 1}" for at in range(50)))
    task = TextWorkload(path=tmp_path / "a.txt", model=models("gpt2"), samples=1).draw(0).task
    private = task.auxiliary.take(slice(2))
    private = Records(private.inputs.copy(), private.labels)
    private.inputs[1, :2] = 300, 301
    update = task.updates(task.model, [private], [0])
    found = recover(task, Targets(update, 2, np.zeros(1)), "", 1, None)
    assert texts(found.inputs[found.listed]) == texts(private.inputs)


def test_heavy_noise_leaves_no_more_than_a_guess(models, corpus):
    row = scored(sb.load_scheme("secagg_dp", epsilon=1), path=corpus, model=models("gpt2"))
    assert row["records_exact"] == 0
    assert row["words_found"] <= row["words_found_baseline"]


@pytest.mark.parametrize("value", [0, np.nan, np.inf, 1e30])
def test_a_useless_estimate_is_a_result(models, corpus, value):
    task = TextWorkload(path=corpus, model=models("gpt2"), length=8).draw(0).task
    found = recover(task, Targets(np.full((1, task.dimension), value), 2, np.zeros(1)), "", 1, None)
    assert found.listed.sum() <= 2
    assert (DIVERGED in found.failures) == (value != 0)


@pytest.mark.parametrize("architecture", ["gpt2", "llama", "bloom", "gpt_neo"])
def test_a_packed_tree_or_a_batch_equals_one_pass_for_each_prefix(models, corpus, architecture):
    model = TextWorkload(path=corpus, model=models(architecture), length=8).draw(0).task.model
    probe, rng = Probe(model, 8), np.random.default_rng(0)
    prefixes = [tuple(rng.integers(5, 9, rng.integers(1, 9)).tolist()) for _ in range(200)]
    assert probe.causal
    assert probe.packs == (architecture in ("gpt2", "llama"))
    packed = probe.last_inputs(probe.layers, prefixes)
    for at in range(0, len(prefixes), 11):
        plain = probe.inputs(probe.layers, input_ids=torch.tensor([prefixes[at]]))
        for one, other in zip(packed, plain, strict=True):
            torch.testing.assert_close(one[at], other[-1], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("most", [12, 200], ids=["sketched", "whole"])
def test_a_span_is_the_leading_singular_vectors_above_the_noise(most):
    rng = np.random.default_rng(0)
    gradient = rng.normal(size=(128, 9)) @ rng.normal(size=(9, 300)) + rng.normal(
        0, 0.1, (128, 300)
    )
    span, axes = Span.of(torch.tensor(gradient), most), np.linalg.svd(gradient)[0][:, :9]
    assert (span.rank, span.full) == (9, False)
    np.testing.assert_allclose(span.basis @ span.basis.T, axes @ axes.T, atol=1e-4)


@pytest.mark.slow
def test_distilgpt2_gives_sentences_word_for_word(tmp_path):
    lines = [f"Patient {at} was seen{' again' * (at % 3)} on day {7 * at}." for at in range(40)]
    (tmp_path / "notes.txt").write_text("\n".join(lines))
    options = {"path": tmp_path / "notes.txt", "length": 12, "train": "*.h.0.attn", "clients": 3}
    try:
        claims, facts = attacked(sb.load_scheme("secagg"), **options)
    except InputError as error:
        if "Cannot fetch" not in str(error):
            raise
        pytest.skip(f"The hub cannot be reached. {error}")
    (truth, task), found = facts.data(), claims.reconstruction
    read = sorted(map(task.decode, found.inputs[found.listed]))
    assert read == sorted(task.decode(own.inputs[0]) for own in truth.private)
    assert set(read) <= set(lines)


@pytest.mark.parametrize("scheme", [SECAGG, Ideal()])
def test_clients_of_unequal_size_are_read_as_one_batch(models, corpus, scheme):
    options = {"path": corpus, "model": models("gpt2"), "clients": 4, "imbalance": 1.5}
    claims, facts = attacked(scheme, **options)
    found, private = claims.reconstruction, facts.data()[0].private
    assert len(set(map(len, private))) > 1
    assert texts(found.inputs[found.listed]) == texts(Records.joined(private).inputs)
