#!/usr/bin/env python3
"""Writes a folder like GPT-2's, with seeded random weights and a made-up vocabulary."""

import argparse
import itertools
import json
import math
import random
import string
from pathlib import Path

SMALL = {"n_embd": 64, "n_head": 4, "n_layer": 2, "n_positions": 96, "vocab_size": 757}
FULL = {"n_embd": 768, "n_head": 12, "n_layer": 12, "n_positions": 1024, "vocab_size": 50257}


def write_tokenizer(folder: Path, size: int, draw: random.Random) -> None:
    hidden = [*range(33), *range(127, 161), 173]
    signs = [chr(256 + hidden.index(byte) if byte in hidden else byte) for byte in range(256)]
    common = {*string.ascii_lowercase, signs[ord(" ")]}
    pairs = sorted(
        itertools.product(signs, signs), key=lambda pair: (not common >= {*pair}, draw.random())
    )[: size - 257]
    tokens = [*signs, *map("".join, pairs), "<|endoftext|>"]
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    lines = ["#version: 0.2", *map(" ".join, pairs), ""]
    (folder / "merges.txt").write_text("\n".join(lines), encoding="utf-8")


def shapes_of(config: dict[str, int]) -> dict[str, list[int]]:
    width = config["n_embd"]
    layers = {"ln_f": [width]}
    for block in range(config["n_layer"]):
        layers |= {
            f"h.{block}.ln_1": [width],
            f"h.{block}.attn.c_attn": [width, 3 * width],
            f"h.{block}.attn.c_proj": [width, width],
            f"h.{block}.ln_2": [width],
            f"h.{block}.mlp.c_fc": [width, 4 * width],
            f"h.{block}.mlp.c_proj": [4 * width, width],
        }
    return {
        "wte.weight": [config["vocab_size"], width],
        "wpe.weight": [config["n_positions"], width],
        **{f"{name}.weight": shape for name, shape in layers.items()},
        **{f"{name}.bias": shape[-1:] for name, shape in layers.items()},
    }


def floats(count: int, top_byte: int, draw: random.Random) -> bytearray:
    """Of either sign. The top byte 0x3F gives sizes from 0.5 to 2, and each lower one a quarter."""
    data = bytearray(draw.randbytes(4 * count))
    data[3::4] = data[3::4].translate(bytes(byte & 0x80 | top_byte for byte in range(256)))
    return data


def write_weights(folder: Path, config: dict[str, int], draw: random.Random) -> None:
    usual_size = 0x3F - round(math.log(config["n_embd"], 16) - 0.25)
    header, parts, end = {}, [], 0
    for name, shape in shapes_of(config).items():
        is_gain = len(shape) == 1 and name.endswith("weight")
        parts.append(floats(math.prod(shape), 0x3F if is_gain else usual_size, draw))
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [end, end + len(parts[-1])]}
        end += len(parts[-1])
    text = json.dumps({"__metadata__": {"format": "pt"}, **header}).encode()
    text += b" " * (-len(text) % 8)
    with (folder / "model.safetensors").open("wb") as file:
        file.writelines([len(text).to_bytes(8, "little"), text, *parts])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--small", action="store_true", help="for tests; else of GPT-2's size")
    options = parser.parse_args()
    config, draw = SMALL if options.small else FULL, random.Random(2)
    last = config["vocab_size"] - 1
    more = {"model_type": "gpt2", "layer_norm_epsilon": 1e-5, "bos_token_id": last}
    options.folder.mkdir(parents=True, exist_ok=True)
    (options.folder / "config.json").write_text(
        json.dumps({**config, **more, "eos_token_id": last})
    )
    write_tokenizer(options.folder, config["vocab_size"], draw)
    write_weights(options.folder, config, draw)


if __name__ == "__main__":
    main()
