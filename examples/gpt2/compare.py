#!/usr/bin/env python3
"""Compares the example's tokens with those of Transformers, and its speed with PyTorch's, in f32."""

import argparse
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional
from transformers import AutoModelForCausalLM, AutoTokenizer

Decoder = Callable[[Any, list[int]], Iterator[int]]


def by_transformers(model: Any, prompt: list[int]) -> Iterator[int]:
    tokens, cache = torch.tensor([prompt], device=model.device), None
    while True:
        result = model(tokens, past_key_values=cache, use_cache=True)
        tokens, cache = result.logits[:, -1:].argmax(-1), result.past_key_values
        yield int(tokens)


def by_plain_pytorch(model: Any, prompt: list[int]) -> Iterator[int]:
    """Eager PyTorch at its best: the fewest calls, and a cache that never moves."""
    config, body = model.config, model.transformer
    width, heads = config.n_embd, config.n_head
    shape = (2, 1, heads, config.n_positions, width // heads)

    def norm(layer: Any) -> Callable[[Any], Any]:
        rest = ((width,), layer.weight, layer.bias, layer.eps)
        return lambda x: functional.layer_norm(x, *rest)

    def linear(layer: Any) -> Callable[[Any], Any]:
        rest = (layer.weight.T.contiguous(), layer.bias)
        return lambda x: functional.linear(x, *rest)

    blocks = [
        (
            *map(norm, (block.ln_1, block.ln_2)),
            *map(linear, (block.attn.c_attn, block.attn.c_proj, block.mlp.c_fc, block.mlp.c_proj)),
            torch.empty(shape, device=model.device),
        )
        for block in body.h
    ]
    of_tokens, of_positions, final_norm = body.wte.weight, body.wpe.weight, norm(body.ln_f)
    tokens, start = torch.tensor(prompt, device=model.device), 0
    while True:
        end = start + len(tokens)
        x = of_tokens[tokens] + of_positions[start:end]
        for first_norm, second_norm, to_heads, from_heads, widen, narrow, cache in blocks:
            own = to_heads(first_norm(x)).view(1, -1, 3, heads, shape[-1]).permute(2, 0, 3, 1, 4)
            cache[:, :, :, start:end] = own[1:]
            keys, values = cache[:, :, :, :end]
            mixed = functional.scaled_dot_product_attention(
                own[0], keys, values, is_causal=start == 0
            )
            x += from_heads(mixed.transpose(1, 2).reshape(-1, width))
            x += narrow(functional.gelu(widen(second_norm(x)), approximate="tanh"))
        tokens, start = functional.linear(final_norm(x[-1:]), of_tokens).argmax(-1), end
        yield int(tokens)


def run(decoder: Decoder, model: Any, prompt: list[int], count: int) -> tuple[list[int], float]:
    """Gives the whole text, and the tokens in a second after the first."""
    with torch.inference_mode():
        stream = decoder(model, prompt)
        tokens = [next(stream)]
        start = time.perf_counter()
        while len(tokens) < count and tokens[-1] != model.config.eos_token_id:
            tokens.append(next(stream))
    return prompt + tokens, (len(tokens) - 1) / (time.perf_counter() - start)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the example")
    parser.add_argument("folder", help="the model")
    parser.add_argument("--device", default="cpu", help="PyTorch's")
    parser.add_argument("--tokens", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--save", type=Path, help="a file for the tokens of Transformers")
    options = parser.parse_args()
    texts = (Path(__file__).parent / "tests/prompts.txt").read_text(encoding="utf-8").splitlines()
    tokenizer = AutoTokenizer.from_pretrained(options.folder)
    model = AutoModelForCausalLM.from_pretrained(options.folder, dtype=torch.float32)
    model = model.to(options.device).eval()
    peers: dict[str, Decoder] = {"Transformers": by_transformers, "PyTorch": by_plain_pytorch}

    speeds: dict[str, list[float]] = {name: [] for name in ("Cubist", *peers)}
    tokens: dict[str, list[list[int]]] = {}
    for _ in range(options.rounds):
        command = [options.program, options.folder, "--numbers", f"-n{options.tokens}"]
        command += [f"--prompt={text}" for text in texts]
        ours = subprocess.run(command, capture_output=True, text=True, check=False)
        if ours.returncode != 0:
            sys.exit(ours.stderr)
        tokens["Cubist"] = [[*map(int, line.split())] for line in ours.stdout.splitlines()]
        speeds["Cubist"] += map(float, re.findall(r"(\S+) tokens/s", ours.stderr))
        for name, decoder in peers.items():
            runs = [run(decoder, model, tokenizer.encode(text), options.tokens) for text in texts]
            tokens[name] = [text for text, _ in runs]
            speeds[name] += [speed for _, speed in runs]

    print(ours.stderr.splitlines()[0])
    for name, all_speeds in speeds.items():
        verdict = "the same" if tokens[name] == tokens["Transformers"] else "OTHER"
        print(f"{name:14}{statistics.median(all_speeds):8.1f} tokens/s, {verdict} tokens")
    if options.save:
        lines = ("".join(f"{token} " for token in text) + "\n" for text in tokens["Transformers"])
        options.save.write_text("".join(lines))
    return any(own != tokens["Transformers"] for own in tokens.values())


if __name__ == "__main__":
    sys.exit(main())
