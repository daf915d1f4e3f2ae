"""Fits one of CLAX's models. It runs in an environment of its own and imports nothing of this project.

Usage: python clax_peer.py PAGES.npz MODEL BATCH_SIZE LEARNING_RATE MAX_CPU_SECONDS LOOP

Ids are integers already, batches are on the device already, and compilation is not counted. LOOP is `trainer`
for CLAX's own, or `bare` for a loop with no metrics or progress table, timed only up to its best epoch.
"""

import json
import sys
import time

import clax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

MODELS = {"ccm": clax.ClickChainModel, "dbn": clax.DynamicBayesianNetwork, "ubm": clax.UserBrowsingModel}


def batches(ids, clicked, size):
    size = min(size, len(ids))
    positions, mask = (
        jnp.tile(jnp.arange(1, ids.shape[1] + 1), (size, 1)),
        jnp.ones((size, ids.shape[1]), bool),
    )
    return [
        {
            "query_doc_ids": jnp.array(ids[start : start + size]),
            "clicks": jnp.array(clicked[start : start + size], jnp.float32),
            "positions": positions,
            "mask": mask,
        }
        for start in range(0, len(ids) - size + 1, size)
    ]


@nnx.jit
def step(model, optimizer, batch):
    optimizer.update(model, nnx.grad(lambda model: model.compute_loss(batch).mean())(model))


@nnx.jit
def log_likelihood(model, batch):
    return -model.compute_loss(batch).mean()


def main(path, name, batch_size, learning_rate, max_seconds, loop):
    data = np.load(path)
    ids, clicked = data["train_ids"], data["train_clicked"]
    checking, training = np.split(np.random.default_rng(0).permutation(len(ids)), [len(ids) // 10])
    train = batches(ids[training], clicked[training], batch_size)
    [validation] = batches(ids[checking], clicked[checking], len(ids))
    [test] = batches(data["test_ids"], data["test_clicked"], len(data["test_ids"]))
    sizes = {"query_doc_pairs": int(data["pairs"])} | ({"positions": ids.shape[1]} if name == "ubm" else {})
    adamw = optax.adamw(learning_rate)

    if loop == "trainer":
        trainer = clax.Trainer(adamw)
        for epochs, part in (1, train[:1]), (200, train):  # The first time compiles.
            model, trainer.epochs = MODELS[name](**sizes, rngs=nnx.Rngs(0)), epochs
            began = time.process_time()
            history = trainer.train(model, part, [validation])
            seconds = time.process_time() - began
        fit = float(log_likelihood(model, test))
        return {"seconds": seconds, "epochs": len(history), "log_likelihood": fit, "stopped": True}

    for _ in range(2):  # The first time compiles.
        model = MODELS[name](**sizes, rngs=nnx.Rngs(0))
        optimizer = nnx.Optimizer(model, adamw, wrt=nnx.Param)
        step(model, optimizer, train[0])
        best = float(log_likelihood(model, validation))

    seconds, result = 0.0, {}
    for epoch in range(1, 201):
        began = time.process_time()
        for batch in train:
            step(model, optimizer, batch)
        fit = float(log_likelihood(model, validation))
        seconds += time.process_time() - began
        if result and fit < best + 1e-5:
            return result | {"stopped": True}
        best = fit
        result = {"seconds": seconds, "epochs": epoch, "log_likelihood": float(log_likelihood(model, test))}
        if seconds > max_seconds:
            break
    return result | {"stopped": False}


if __name__ == "__main__":
    print(
        json.dumps(main(sys.argv[1], sys.argv[2], int(sys.argv[3]), *map(float, sys.argv[4:6]), sys.argv[6]))
    )
