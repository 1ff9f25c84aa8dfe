#!/usr/bin/env python3
"""Compares the example's tokens with those of Transformers, and its speed with PyTorch's, in f32."""

import argparse
import functools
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


def blocks_of(model: Any, length: int) -> list[tuple[Any, ...]]:
    """Each block's two norms and four products as plain calls, and a cache that never moves."""
    width, heads = model.config.n_embd, model.config.n_head

    def norm(layer: Any) -> Callable[[Any], Any]:
        rest = ((width,), layer.weight, layer.bias, layer.eps)
        return lambda x: functional.layer_norm(x, *rest)

    def linear(layer: Any) -> Callable[[Any], Any]:
        rest = (layer.weight.T.contiguous(), layer.bias)
        return lambda x: functional.linear(x, *rest)

    return [
        (
            *map(norm, (block.ln_1, block.ln_2)),
            *map(linear, (block.attn.c_attn, block.attn.c_proj, block.mlp.c_fc, block.mlp.c_proj)),
            torch.zeros((2, 1, heads, length, width // heads), device=model.device),
        )
        for block in model.transformer.h
    ]


def next_token(
    model: Any, blocks: list[tuple[Any, ...]], x: Any, attend: Callable[[Any, Any], Any]
) -> Any:
    """`attend` takes a block's queries, keys and values, and its cache."""
    heads, body = model.config.n_head, model.transformer
    for first_norm, second_norm, to_heads, from_heads, widen, narrow, cache in blocks:
        own = to_heads(first_norm(x)).view(1, len(x), 3, heads, -1).permute(2, 0, 3, 1, 4)
        x = x + from_heads(attend(own, cache).transpose(1, 2).reshape(x.shape))
        x = x + narrow(functional.gelu(widen(second_norm(x)), approximate="tanh"))
    return functional.linear(body.ln_f(x[-1:]), body.wte.weight).argmax(-1)


def by_eager_pytorch(model: Any, prompt: list[int]) -> Iterator[int]:
    body, blocks = model.transformer, blocks_of(model, model.config.n_positions)
    tokens, start = torch.tensor(prompt, device=model.device), 0

    def attend(own: Any, cache: Any) -> Any:
        cache[:, :, :, start:end] = own[1:]
        keys, values = cache[:, :, :, :end]
        return functional.scaled_dot_product_attention(own[0], keys, values, is_causal=start == 0)

    while True:
        end = start + len(tokens)
        x = body.wte.weight[tokens] + body.wpe.weight[start:end]
        tokens, start = next_token(model, blocks, x, attend), end
        yield int(tokens)


@functools.cache
def fixed_step(model: Any, length: int, compiles: bool) -> tuple[Callable[[], Any], Any, Any]:
    """A step whose shapes never change, as a CUDA graph on a GPU; its token; and its position."""
    body, blocks = model.transformer, blocks_of(model, length)
    token, position = (torch.zeros(1, dtype=torch.long, device=model.device) for _ in range(2))
    places = torch.arange(length, device=model.device)

    def step() -> None:
        mask = torch.where(places <= position, 0.0, -torch.inf).view(1, 1, 1, -1)

        def attend(own: Any, cache: Any) -> Any:
            cache[:, :, :, position] = own[1:]
            if not compiles:
                return functional.scaled_dot_product_attention(own[0], cache[0], cache[1], mask)
            # The compiler fuses these into fewer kernels than it would call for the above.
            scores = (own[0] * cache[0]).sum(-1).unsqueeze(2) * own.shape[-1] ** -0.5 + mask
            return (scores.softmax(-1).transpose(2, 3) * cache[1]).sum(2, keepdim=True)

        x = body.wte.weight[token] + body.wpe.weight[position]
        token.copy_(next_token(model, blocks, x, attend))
        position.add_(1)

    options = {"coordinate_descent_tuning": True}
    run_step = torch.compile(step, fullgraph=True, options=options) if compiles else step
    for _ in range(3):
        run_step()
    if model.device.type != "cuda":
        return run_step, token, position
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run_step()
    graph.step = step  # a graph does not keep the tensors that it uses
    return graph.replay, token, position


def by_fixed_step(length: int, compiles: bool, model: Any, prompt: list[int]) -> Iterator[int]:
    step, token, position = fixed_step(model, length, compiles)
    position.zero_()
    for given in prompt:
        token.fill_(given)
        step()
    while True:
        yield int(token)
        step()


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
    longest = max(len(tokenizer.encode(text)) for text in texts) + options.tokens
    length = -(-longest // 16) * 16
    peers: dict[str, Decoder] = {"Transformers": by_transformers, "Eager": by_eager_pytorch}
    if model.device.type == "cuda":
        peers["CUDA graph"] = functools.partial(by_fixed_step, length, False)
    peers["Compiled"] = functools.partial(by_fixed_step, length, True)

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
