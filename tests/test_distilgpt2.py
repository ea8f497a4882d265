"""The distilgpt2 example, held against `transformers` running the same weights in float64."""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers

example = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "examples" / "distilgpt2.py")))


@pytest.fixture(scope="module")
def score_with_transformers():
    tokenizer = transformers.AutoTokenizer.from_pretrained(example.MODEL)
    model = transformers.AutoModelForCausalLM.from_pretrained(example.MODEL).double()

    @torch.no_grad()
    def score(text):
        tokens = torch.tensor(tokenizer(text).input_ids)
        predictions = torch.distributions.Categorical(logits=model(tokens[None]).logits[0, :-1])
        return tokens.tolist(), predictions.log_prob(tokens[1:]).numpy(), predictions.entropy().numpy()

    return score


def test_log_probabilities_and_entropies_agree_with_transformers(score_with_transformers):
    model = example.Model()
    tokens, want_log_probability, want_entropy = score_with_transformers(example.PASSAGE)
    assert model.tokenizer.encode(example.PASSAGE).ids == tokens
    assert len(tokens) > 300
    log_probability, entropy = model.score(tokens)
    # The logits are near -100, where float32's matrix products are good to about 1e-4.
    np.testing.assert_allclose(log_probability, want_log_probability, rtol=0, atol=1e-3)
    np.testing.assert_allclose(entropy, want_entropy, rtol=0, atol=1e-3)


def test_it_prints_the_perplexity_of_a_file_and_the_times(score_with_transformers, tmp_path, capsys):
    text = "The café on the corner opens at seven."
    (tmp_path / "text").write_text(text, "utf-8")
    example.main(["--file", str(tmp_path / "text")])
    printed = capsys.readouterr().out
    perplexities = re.search(r"perplexity ([\d.]+) \(NumPy alone: ([\d.]+)\)", printed).groups()
    want = np.exp(-score_with_transformers(text)[1].mean())
    assert [float(each) for each in perplexities] == pytest.approx([want, want], rel=1e-3)
    timed = re.findall(r"^(\w+) +[\d.]+ ms +[\d.]+ ms", printed, re.MULTILINE)
    assert timed == ["layer_norm", "causal_softmax", "token_stats", "all"]


@pytest.mark.parametrize(("arguments", "cause"), [(["Hello"], "two tokens"), (["--file", "absent.txt"], "cannot read")])
def test_it_refuses_what_it_cannot_score(arguments, cause, capsys):
    with pytest.raises(SystemExit):
        example.main(arguments)
    assert cause in capsys.readouterr().err


def test_sampling_gives_the_distribution_of_transformers_filters():
    logits = 3 * np.random.default_rng(0).normal(size=(1, 5000))
    filters = transformers.TemperatureLogitsWarper(0.8), transformers.TopKLogitsWarper(50)
    kept = transformers.LogitsProcessorList([*filters, transformers.TopPLogitsWarper(0.9)])(None, torch.tensor(logits))
    draws = (np.arange(2000) + 0.5) / 2000
    tokens = example.sample(np.broadcast_to(logits, (2000, 5000)), draws)
    np.testing.assert_allclose(np.bincount(tokens, minlength=5000) / 2000, kept.softmax(-1)[0], rtol=0, atol=1e-3)
