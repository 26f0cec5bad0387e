"""GPT-2 goes on with a text, by PyTorch's attention and then by Dirk's: python examples/python/gpt2_generate.py

Dirk's keeps the keys and values in a paged cache. It needs huggingface_hub and safetensors for the real weights of
openai-community/gpt2. Without a GPU, the attention runs on the simulator.
"""

import argparse
import json
import sys
from pathlib import Path

import dirk
import torch
from gpt2 import GPT2, HEADS, WIDTH, load_weights
from huggingface_hub import hf_hub_download
from torch import Tensor
from torch.nn import functional

PROMPT = (
    "The history of the computer began long before there were any machines , when people first learned to count and"
)
PAGE_SIZE = 16


class PlainCache:
    """One layer's keys and values, for PyTorch's attention."""

    def __init__(self, length: int, device: str) -> None:
        self.k, self.v = torch.empty(2, 1, HEADS, length, WIDTH // HEADS, dtype=torch.float16, device=device)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, first: int) -> Tensor:
        end = first + q.shape[2]
        self.k[:, :, first:end], self.v[:, :, first:end] = k, v
        return functional.scaled_dot_product_attention(q, self.k[:, :, :end], self.v[:, :, :end], is_causal=not first)


class PagedCache:
    """The same for Dirk's, in pages that lie in any order. What has not been written yet may hold anything."""

    def __init__(self, length: int, device: str) -> None:
        self.table = torch.randperm(-(-length // PAGE_SIZE), dtype=torch.int32, device=device)[None]
        shape = 2, self.table.shape[1], HEADS, PAGE_SIZE, WIDTH // HEADS
        self.k, self.v = torch.full(shape, torch.nan, dtype=torch.float16, device=device)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, first: int) -> Tensor:
        positions = torch.arange(first, first + q.shape[2], dtype=torch.int32, device=q.device)
        for cache, new in ((self.k, k), (self.v, v)):
            cache[self.table[0, positions // PAGE_SIZE], :, positions % PAGE_SIZE] = new[0].transpose(0, 1)
        if not first:
            return dirk.attention(q, k, v, causal=True)
        return dirk.attention(q, self.k, self.v, causal=True, page_table=self.table, key_lengths=positions[-1:] + 1)


def generate(model: GPT2, prompt: list[int], count: int, cache_class: type, device: str) -> list[int]:
    """Takes the likeliest token each time. The attention is in f16, and the rest in f32."""
    tokens, first = list(prompt), 0
    caches = [cache_class(len(prompt) + count, device) for _ in model.h]
    for _ in range(count):
        x = model.wte(torch.tensor([tokens[first:]], device=device)) + model.wpe.weight[first : len(tokens)]
        for block, cache in zip(model.h, caches):
            q, k, v = block.attn["c_attn"](block.ln_1(x)).half().unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
            x = x + block.attn["c_proj"](cache.attend(q, k, v, first).transpose(1, 2).flatten(2).float())
            x = x + block.mlp["c_proj"](functional.gelu(block.mlp["c_fc"](block.ln_2(x)), approximate="tanh"))
        first = len(tokens)
        tokens.append(int(model.head(model.ln_f(x[0, -1])).argmax()))
    return tokens


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=24, help="how many to generate")
    count = parser.parse_args().tokens
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu":
        dirk.simulate()

    numbers = json.loads(Path(hf_hub_download("openai-community/gpt2", "vocab.json")).read_text(encoding="utf-8"))
    words = {number: word.replace("Ġ", " ").replace("Ċ", "\n") for word, number in numbers.items()}
    prompt = [numbers["Ġ" * (i > 0 and word.isalpha()) + word] for i, word in enumerate(PROMPT.split())]
    with torch.device(device):
        model = GPT2(12, len(numbers))
    load_weights(model)
    wanted, got = [generate(model, prompt, count, each, device) for each in (PlainCache, PagedCache)]
    print("".join(words[token] for token in got))
    if got != wanted:
        sys.exit("PyTorch's attention gives another text: " + "".join(words[token] for token in wanted))
    print(f"All {count} tokens are those that PyTorch's attention gives.")


if __name__ == "__main__":
    main()
