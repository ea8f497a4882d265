"""Trains a small transformer twice from the same weights: with PyTorch's norms, softmax and loss, and with rowwise's.

    python examples/train_transformer.py [--steps 200] [--compile]

It learns to predict the next character of Python's own `argparse.py`. The two loss curves agree.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

import rowwise as rw

WIDTH, HEADS, LAYERS, CONTEXT, BATCH, VOCABULARY = 64, 4, 2, 64, 16, 128


@rw.kernel
def causal_softmax(scores, position: rw.PerRow, scale):
    """Scaling, masking and softmax as one kernel. Its backward pass is derived, and is one kernel too."""
    return rw.softmax(np.where(rw.index(scores) <= position, scores * scale, -np.inf))


class Rowwise:
    layer_norm = staticmethod(rw.layer_norm)
    rms_norm = staticmethod(rw.rms_norm)
    attention = staticmethod(causal_softmax)

    @staticmethod
    def loss(logits, labels):
        return rw.cross_entropy(logits, labels).mean()


class PyTorch:
    @staticmethod
    def layer_norm(x, weight, bias):
        return functional.layer_norm(x, weight.shape, weight, bias)

    @staticmethod
    def rms_norm(x, weight):
        return functional.rms_norm(x, weight.shape, weight, eps=1e-6)

    @staticmethod
    def attention(scores, positions, scale):
        return (scores * scale).masked_fill(positions > positions[:, None], -torch.inf).softmax(-1)

    @staticmethod
    def loss(logits, labels):
        return functional.cross_entropy(logits.flatten(0, 1), labels.flatten())


class Block(nn.Module):
    def __init__(self, ops):
        super().__init__()
        self.ops = ops
        self.attention_gain, self.mlp_gain = nn.Parameter(torch.ones(WIDTH)), nn.Parameter(torch.ones(WIDTH))
        self.qkv, self.mix = nn.Linear(WIDTH, 3 * WIDTH, bias=False), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))

    def forward(self, x, positions):
        heads = self.qkv(self.ops.rms_norm(x, self.attention_gain)).unflatten(-1, (3, HEADS, -1))
        q, k, v = heads.permute(2, 0, 3, 1, 4)
        weights = self.ops.attention(q @ k.mT, positions, (WIDTH // HEADS) ** -0.5)
        x = x + self.mix((weights @ v).transpose(1, 2).flatten(2))
        return x + self.mlp(self.ops.rms_norm(x, self.mlp_gain))


class Transformer(nn.Module):
    def __init__(self, ops):
        super().__init__()
        self.ops = ops
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.blocks = nn.ModuleList(Block(ops) for _ in range(LAYERS))
        self.gain, self.bias = nn.Parameter(torch.ones(WIDTH)), nn.Parameter(torch.zeros(WIDTH))
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens, labels):
        positions = torch.arange(tokens.shape[1])
        x = self.tokens(tokens) + self.positions(positions)
        for block in self.blocks:
            x = block(x, positions)
        return self.ops.loss(self.head(self.ops.layer_norm(x, self.gain, self.bias)), labels)


def train(ops, steps, compiled=False):
    """The loss at each step."""
    torch.manual_seed(0)
    text = torch.tensor(list(" ".join(Path(argparse.__file__).read_text().split()).encode("ascii", "ignore")))
    model = Transformer(ops)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    forward = torch.compile(model, fullgraph=True) if compiled else model
    losses = []
    for starts in torch.randint(len(text) - CONTEXT, (steps, BATCH, 1)):
        window = text[starts + torch.arange(CONTEXT + 1)]
        loss = forward(window[:, :-1], window[:, 1:])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return np.array(losses)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--compile", action="store_true", help="put both models through torch.compile")
    options = parser.parse_args()
    theirs, ours = (train(ops, options.steps, options.compile) for ops in (PyTorch, Rowwise))
    print(" step   PyTorch   rowwise")
    for step in np.unique(np.linspace(0, options.steps - 1, 11).astype(int)):
        print(f"{step:5d} {theirs[step]:9.5f} {ours[step]:9.5f}")
    print(f"largest difference: {np.abs(ours - theirs).max():.1e}")


if __name__ == "__main__":
    main()
