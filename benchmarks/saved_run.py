"""What `evaluate_run` finds in the global models of federated averaging, after Adam and after SGD.

python benchmarks/saved_run.py [--seeds 100 101] [--fashion FOLDER]

Ten clients of 100 images of Fashion-MNIST train an MLP for ten rounds, of two passes in batches of
20. FOLDER holds its IDX files, which are otherwise downloaded.
"""

import argparse
import copy
import time

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Subset, TensorDataset

import secagg_bench as sb
from secagg_bench.workloads.images.datasets import load_dataset
from secagg_bench.workloads.models import build_model

# Each optimiser, its learning rate, and the least AUC.
JOBS = {"adam": (torch.optim.Adam, 0.001, 0.82), "sgd": (torch.optim.SGD, 0.1, 0.88)}
CLIENTS, SIZE, ROUNDS, OTHERS = 10, 100, 10, 10_000
SHOWN = ("member_auc", "member_auc_others", "member_auc_rehearsed", "records_identified")


def run(data, kind, rate, seed):
    def train(model, dataset):
        optimiser = kind(model.parameters(), rate)
        for _ in range(2):
            for inputs, labels in DataLoader(dataset, 20, shuffle=True):
                optimiser.zero_grad()
                cross_entropy(model(inputs), labels).backward()
                optimiser.step()
        return model.state_dict()

    torch.manual_seed(seed)
    rows = np.random.default_rng(seed).permutation(data.pool)[: CLIENTS * SIZE + OTHERS]
    members, others = (
        TensorDataset(torch.tensor(one.inputs), torch.tensor(one.labels))
        for one in map(data.take, np.split(rows, [CLIENTS * SIZE]))
    )
    model = build_model("mlp", (1, 28, 28), 10, seed)
    states = [copy.deepcopy(model.state_dict())]
    for _ in range(ROUNDS):
        shares = np.arange(len(members)).reshape(CLIENTS, SIZE)
        sent = [train(copy.deepcopy(model), Subset(members, share)) for share in shares]
        states.append({name: sum(one[name] for one in sent) / CLIENTS for name in sent[0]})
        model.load_state_dict(states[-1])
    started = time.process_time()
    given = {"members": members, "others": others, "client_size": SIZE, "seed": seed}
    row = sb.evaluate_run(model, states, client_train=train, **given).iloc[0]
    found = {name: row[name] for name in SHOWN} | {"seconds": time.process_time() - started}
    losses = [
        cross_entropy(model(inputs), labels, reduction="none").detach()
        for inputs, labels in (members[:], others[:])
    ]
    held = np.arange(len(rows)) < len(members)
    return found | {"AUC of the final loss": roc_auc_score(held, -torch.cat(losses))}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[100, 101, 102])
    parser.add_argument("--fashion")
    given, missed = parser.parse_args(), []
    torch.set_num_threads(1)
    data = load_dataset("idx" if given.fashion else "fashion_mnist", given.fashion)
    for job, (kind, rate, least) in JOBS.items():
        rows = [run(data, kind, rate, seed) for seed in given.seeds]
        means = {name: np.mean([row[name] for row in rows]) for name in rows[0]}
        print(f"{job}: the mean, and each seed")
        for name, mean in means.items():
            each = " ".join(f"{row[name]:.3f}" for row in rows)
            print(f"  {name:24}{mean:7.3f}   {each}", flush=True)
        if means["member_auc"] < least or abs(means["member_auc_others"] - 0.5) > 0.04:
            missed.append(f"{job} needs an AUC of {least}, and of 0.5 for records nobody held")
    if missed:
        raise SystemExit("; ".join(missed))


if __name__ == "__main__":
    main()
