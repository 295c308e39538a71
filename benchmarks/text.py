"""What a curious server reads from `secagg`'s sum of distilgpt2 updates. Needs the `hf` extra.

python benchmarks/text.py [JOB ...] [--seeds 0 1] [--prose FILE ...]

Each client holds sentences of the prose, or of Python's documentation, cut to 8 to 16 tokens.
"""

import argparse
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from transformers import AutoTokenizer

import secagg_bench as sb
from secagg_bench.base.seeds import derive_rng
from secagg_bench.experiment.measures.leakage import score_attack
from secagg_bench.experiment.trial import Trial
from secagg_bench.scoring.records import compared
from secagg_bench.scoring.score import Facts
from secagg_bench.workloads.text import TextWorkload
from secagg_bench.workloads.text.sources import python_sentences, sentences_of

MODEL = "distilbert/distilgpt2"
BLOCKS = "*.h.[01]"  # all that the attack reads of the whole model, at a sixth of the masking
BAG = {"words_found": 0.9, "words_right": 0.9}
# Each job's options, and the least that its scores may be.
JOBS = {
    "sentences": ({"train": BLOCKS}, {"records_exact": 0.9}),
    "words": ({"train": BLOCKS, "samples": 5}, BAG),
    "embedding": ({"train": "*.wte", "samples": 8}, dict.fromkeys(BAG, 0.85)),
    "lora": ({"lora_rank": 8, "clients": 100}, {"member_auc": 0.99}),
}
SHOWN = ("records_exact", "texts_guessed", "words_found", "words_right", "words_found_baseline")
MOST_SECONDS = 60


def write_corpus(prose, path):
    texts = python_sentences()
    if prose:
        texts = sentences_of("\n\n".join(file.read_text(encoding="utf-8") for file in prose))
    tokenizer, rng = AutoTokenizer.from_pretrained(MODEL), np.random.default_rng(0)
    distinct = {tuple(ids[:16]): None for ids in tokenizer(texts)["input_ids"]}
    cut = [tokenizer.decode(ids[: rng.integers(8, 17)]) for ids in distinct]
    path.write_text("\n".join(cut), encoding="utf-8")


def run(options, path, seed, membership):
    """The scores, and the CPU seconds of the attack alone: from the bytes to its claims."""
    workload = TextWorkload(**{"path": path, "length": 16, "samples": 1, **options})
    trial = Trial(sb.load_scheme("secagg", clip="auto"), sb.Attack(), workload, seed)
    loop = trial.loop(trial.draw_cohort())
    evidence, started = loop.play(), time.process_time()
    if membership:
        return score_attack(trial, loop).row, time.process_time() - started
    claims = trial.attack.infer(evidence, derive_rng(seed, "attack"))
    seconds, facts = time.process_time() - started, Facts(loop, evidence.targets)
    return compared(claims.reconstruction, facts)[0], seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=[*JOBS], help=str([*JOBS]))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--prose", nargs="+", type=Path, default=[])
    given, missed = parser.parse_args(), []
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        write_corpus(given.prose, path := Path(folder, "sentences.txt"))
        print(*TextWorkload(path=path, length=16).reading())
        for job in given.jobs:
            options, least = JOBS[job]
            rows = []
            for seed in given.seeds:
                row, seconds = run(options, path, seed, "member_auc" in least)
                rows.append(row)
                names = dict.fromkeys(itertools.chain(least, SHOWN, ["records_identified"]))
                scores = [f"{name} {row[name]:.3g}" for name in names if row.get(name) is not None]
                print(f"{job}, seed {seed}: {', '.join(scores)}; {seconds:.0f} CPU s", flush=True)
                if "records_exact" in least and (
                    seconds > MOST_SECONDS or row["texts_guessed"] > 20
                ):
                    missed.append(f"{job} took too long, or too many guesses")
            for name, floor in least.items():
                if np.mean([row[name] or 0 for row in rows]) < floor:
                    missed.append(f"{job} has {name} under {floor}")
    if missed:
        raise SystemExit("; ".join(missed))


if __name__ == "__main__":
    main()
