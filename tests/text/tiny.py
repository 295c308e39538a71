"""Tiny random language models of real architectures, whose tokens are whole words."""

import numpy as np
import pytest
import torch

import secagg_bench as sb
from secagg_bench.experiment.trial import Trial
from secagg_bench.scoring.records import compared
from secagg_bench.scoring.score import Facts
from secagg_bench.workloads.text import TextWorkload

SPECIAL = {"pad": "[PAD]", "unk": "[UNK]", "bos": "[BOS]", "eos": "[EOS]", "mask": "[MASK]"}
HOSTILE = ["<script>alert(1)</script>", r"\input{x}", "=1+1", "[a](b)|*c*", "café", '"so,"']
MARKERS = ["<|user|>", "<|assistant|>", "<|system|>", "<|end|>"]
TEMPLATE = (
    "[BOS] <|system|> w490 w491 w492 w493 w494 <|end|> {% for turn in messages %}"
    "{% if turn.role == 'robot' %}{{ raise_exception('no robots') }}{% endif %}"
    "<|{{ turn.role }}|> {{ turn.content }} <|end|> {% endfor %}"
)
WORDS = [*HOSTILE, *(f"w{number}" for number in range(500))]
FRAMES = {
    "gpt2": "$A",
    "bloom": "$A",
    "gpt_neo": "$A",
    "llama": "[BOS] $A",
    "bert": "[BOS] $A [EOS]",
    "distilbert": "[BOS] $A [EOS]",
}


def sentences(count, seed=0):
    """Of 4 to 8 words, which are as unequally common as a language's."""
    rng, chances = np.random.default_rng(seed), 1 / np.arange(10, len(WORDS) + 10)
    draws = (rng.choice(WORDS, rng.integers(4, 9), p=chances / chances.sum()) for _ in range(count))
    return [" ".join(words) for words in draws]


def save_model(folder, **settings):
    """The folder is named for the architecture. `settings` are the tokenizer's."""
    transformers = pytest.importorskip("transformers")
    import tokenizers

    vocabulary = {word: at for at, word in enumerate([*SPECIAL.values(), *WORDS])}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[UNK]"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    words.post_processor = tokenizers.processors.TemplateProcessing(
        FRAMES[folder.name], special_tokens=[("[BOS]", 2), ("[EOS]", 3)]
    )
    roles = {f"{role}_token": word for role, word in SPECIAL.items()}
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, **roles, **settings)
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 96, "hidden_dim": 96, "max_position_embeddings": 16}
    if folder.name == "gpt_neo":  # it sees the last 8 places, whatever their positions
        sizes |= {"attention_types": [[["local"], 2]], "window_size": 8, "num_layers": 2}
        sizes |= {"max_position_embeddings": 512}
    elif "chat_template" in settings:
        sizes |= {"max_position_embeddings": 64}
    config = transformers.AutoConfig.for_model(
        folder.name, vocab_size=len(tokenizer), initializer_range=0.1, **sizes
    )
    config.bos_token_id, config.eos_token_id = 2, 3
    head = "AutoModelForMaskedLM" if "bert" in folder.name else "AutoModelForCausalLM"
    with torch.random.fork_rng():
        torch.manual_seed(0)
        getattr(transformers, head).from_config(config).save_pretrained(folder)
    return folder


def attacked(scheme, attack=None, seed=0, **options):
    """A curious server's claims, and the truth."""
    options = {"clients": 5, "samples": 1, "length": 8} | options
    trial = Trial(scheme, attack or sb.Attack(), TextWorkload(**options), seed)
    loop = trial.loop(trial.draw_cohort())
    evidence = loop.play()
    return trial.attack.infer(evidence, np.random.default_rng(0)), Facts(loop, evidence.targets)


def scored(scheme, **options):
    claims, facts = attacked(scheme, **options)
    return compared(claims.reconstruction, facts)[0] | {"failures": claims.reconstruction.failures}
