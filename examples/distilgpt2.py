"""Scores a text with distilgpt2, and continues it: NumPy does the matrix products, and rowwise the work on rows.

    pip install '.[examples]'
    python examples/distilgpt2.py                     a built-in passage
    python examples/distilgpt2.py "Your own text."
    python examples/distilgpt2.py --file story.txt

The first run downloads the model (350 MB) from Hugging Face.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from threadpoolctl import threadpool_limits
from tokenizers import Tokenizer

import rowwise as rw

MODEL = "distilbert/distilgpt2"
PASSAGE = """\
The ferry left the harbour at six in the morning, before the town was awake. There were only four passengers: a \
teacher going back to the island after the holidays, two brothers with a crate of engine parts, and an old woman who \
had made the crossing every week for forty years. She sat by the window with a flask of tea and watched the water \
turn from grey to green as the sun came up.

The island has one road, one shop and one school. In the winter, when the wind is from the north, the boat may not \
run for a week at a time, and people learn to keep flour, candles and patience in the house. Most of the young \
people leave when they are eighteen. Some of them come back ten years later with children of their own, saying that \
they could never get used to sleeping without the sound of the sea.

Halfway across, the engine began to knock. The captain slowed the boat, listened for a moment, and asked the two \
brothers what they had in the crate. It turned out that they had exactly the part he needed, although it was meant \
for their father's tractor. They talked it over, and agreed that the tractor could wait until Friday. The repair \
took an hour. The teacher held the lamp, the old woman shared out the rest of her tea, and nobody looked at the time.

When they reached the pier, half of the village was waiting, because the ferry had never been late in calm weather \
before. The captain said that he had stopped to look at a whale. By the evening the whale was ninety feet long, and \
two people who had not been on the boat could describe it in detail."""


@rw.kernel
def causal_softmax(scores: Any, position: rw.PerRow, scale: float) -> Any:
    """One query's attention over the keys up to its own position."""
    return rw.softmax(np.where(rw.index(scores) <= position, scores * scale, -np.inf))


@rw.kernel
def token_stats(logits: Any, token: rw.PerRow) -> Any:
    """The log-probability of the token that came next, and the entropy of the prediction."""
    shifted = logits - logits.max()
    terms = np.exp(shifted)
    total = terms.sum()
    return shifted[token] - np.log(total), np.log(total) - np.sum(terms * shifted) / total


@rw.kernel
def sample(logits: Any, draw: rw.PerRow, k: int = 50, p: float = 0.9, temperature: float = 0.8) -> Any:
    """A token from the fewest of the `k` likeliest that hold `p` of their probability. `draw` is from 0 to 1."""
    top, tokens = rw.top_k(logits, k)
    probability = rw.softmax(top / temperature)
    running = np.cumsum(probability)
    nucleus = running[running - probability < p]
    return tokens[np.searchsorted(nucleus[:-1], draw * nucleus[-1], side="right")]


def numpy_layer_norm(x: np.ndarray, weight: np.ndarray, bias: np.ndarray, eps: float) -> np.ndarray:
    deviations = x - x.mean(-1, keepdims=True)
    return deviations / np.sqrt(np.mean(deviations * deviations, -1, keepdims=True) + eps) * weight + bias


def numpy_causal_softmax(scores: np.ndarray, position: np.ndarray, scale: float) -> np.ndarray:
    masked = np.where(np.arange(scores.shape[-1]) <= position[:, None], scores * scale, -np.inf)
    terms = np.exp(masked - masked.max(-1, keepdims=True))
    return terms / terms.sum(-1, keepdims=True)


def numpy_token_stats(logits: np.ndarray, token: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shifted = logits - logits.max(-1, keepdims=True)
    terms = np.exp(shifted)
    total = terms.sum(-1)
    return shifted[np.arange(len(token)), token] - np.log(total), np.log(total) - np.sum(terms * shifted, -1) / total


class RowOperations(NamedTuple):
    layer_norm: Callable[..., Any]
    causal_softmax: Callable[..., Any]
    token_stats: Callable[..., Any]


ROWWISE = RowOperations(rw.layer_norm, causal_softmax, token_stats)
NUMPY = RowOperations(numpy_layer_norm, numpy_causal_softmax, numpy_token_stats)


def gelu(x: np.ndarray) -> np.ndarray:
    return 0.5 * x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x * x * x)))


class Model:
    def __init__(self) -> None:
        self.config = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_text())
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
        weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
        self.weights = {name.removeprefix("transformer."): array for name, array in weights.items()}

    def score(self, tokens: Sequence[int], operations: RowOperations = ROWWISE) -> tuple[np.ndarray, np.ndarray]:
        """For every token but the first: its log-probability, and the entropy of the prediction that it met."""
        logits = self.states(tokens[:-1], operations) @ self.weights["wte.weight"].T
        return operations.token_stats(logits, np.array(tokens[1:]))

    def continued(self, tokens: Sequence[int], draws: np.ndarray) -> list[int]:
        """The tokens, and one more for each draw."""
        tokens = list(tokens)
        for draw in draws:
            tokens.append(int(sample(self.weights["wte.weight"] @ self.states(tokens)[-1], draw)))
        return tokens

    def states(self, tokens: Sequence[int], operations: RowOperations = ROWWISE) -> np.ndarray:
        """The last layer's output at each token."""
        weights, heads, length = self.weights, self.config["n_head"], len(tokens)
        positions, eps = np.arange(length), self.config["layer_norm_epsilon"]

        def norm(x: np.ndarray, name: str) -> np.ndarray:
            return operations.layer_norm(x, weights[f"{name}.weight"], weights[f"{name}.bias"], eps)

        def linear(x: np.ndarray, name: str) -> np.ndarray:
            return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

        x = weights["wte.weight"][list(tokens)] + weights["wpe.weight"][:length]
        for layer in (f"h.{number}" for number in range(self.config["n_layer"])):
            projected = linear(norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn")
            query, key, value = projected.reshape(length, 3, heads, -1).transpose(1, 2, 0, 3)
            attention = operations.causal_softmax(query @ key.mT, positions, query.shape[-1] ** -0.5)
            x = x + linear((attention @ value).transpose(1, 0, 2).reshape(length, -1), f"{layer}.attn.c_proj")
            x = x + linear(gelu(linear(norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")), f"{layer}.mlp.c_proj")
        return norm(x, "ln_f")


def wrapped(operations: RowOperations, wrapper: Callable[..., Any]) -> RowOperations:
    return RowOperations(*(partial(wrapper, name, function) for name, function in operations._asdict().items()))


def time_operations(model: Model, tokens: Sequence[int], operations: RowOperations) -> tuple[Counter[str], float]:
    """The seconds that one forward pass spends in each operation, and the perplexity that it finds."""
    seconds: Counter[str] = Counter()

    def timed(name: str, function: Callable[..., Any], *args: Any) -> Any:
        start = time.perf_counter()
        result = function(*args)
        seconds[name] += time.perf_counter() - start
        return result

    # OpenBLAS's workers spin for a while after each product, on the cores that the next operation needs.
    with threadpool_limits(1, "blas"):
        log_probability, _ = model.score(tokens, wrapped(operations, timed))
    return seconds, float(np.exp(-log_probability.mean()))


def fuse_and_run(name: str, kernel: Any, *args: Any) -> Any:
    """Left alone, a kernel is fused once it has run for as long as compiling takes; one short text would not do."""
    kernel.compile(*args)
    return kernel(*args)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("text", nargs="?", default=PASSAGE)
    source.add_argument("--file", type=Path, help="a UTF-8 text file")
    options = parser.parse_args(arguments)
    try:
        text = options.file.read_text("utf-8") if options.file else options.text
    except (OSError, UnicodeDecodeError) as error:
        parser.error(f"cannot read {options.file}: {error}")

    model = Model()
    tokens, most = model.tokenizer.encode(text).ids, model.config["n_positions"]
    if len(tokens) < 2:
        parser.error("the text needs at least two tokens, since the first is given and not predicted")
    if len(tokens) > most:
        print(f"The text has {len(tokens)} tokens; the model takes the first {most}.")
        tokens = tokens[:most]

    log_probability, entropy = model.score(tokens, wrapped(ROWWISE, fuse_and_run))
    ours, perplexity = time_operations(model, tokens, ROWWISE)
    numpys, numpy_perplexity = time_operations(model, tokens, NUMPY)
    print(f"{len(tokens)} tokens: perplexity {perplexity:.3f} (NumPy alone: {numpy_perplexity:.3f})")

    print(f"\n{'Most surprising':<40}{'log p':>8}{'entropy':>9}")
    for place in np.argsort(log_probability)[:5]:
        context = model.tokenizer.decode(tokens[max(place - 3, 0) : place + 1])
        words = f"{context} [{model.tokenizer.decode([tokens[place + 1]])}]"
        print(
            f"{' '.join(words.split()).replace('[ ', '[')[-38:]:<40}{log_probability[place]:8.2f}{entropy[place]:9.2f}"
        )

    print(f"\n{'Time in one pass':<20}{'NumPy':>12}{'rowwise':>12}{'speed-up':>10}")
    for name, theirs, mine in [
        *((name, numpys[name], ours[name]) for name in ours),
        ("all", numpys.total(), ours.total()),
    ]:
        print(f"{name:<20}{theirs * 1e3:9.2f} ms{mine * 1e3:9.2f} ms{theirs / mine:9.1f}x")

    continued = model.continued(tokens[:12], np.random.default_rng(0).random(24))
    print(f"\nIts first words, continued by top-k and top-p sampling:\n{model.tokenizer.decode(continued)}")


if __name__ == "__main__":
    main()
