"""The first step of a language model in a new process with an empty driver cache: eager, and under dirk.torch.enable()
with and without dirk.torch.prepare. Needs a GPU and transformers."""

import os
import subprocess
import sys
import tempfile
import time

import dirk.torch
import torch
import transformers

WAYS = ("eager", "prepared", "unprepared")


def first_step(way: str) -> None:
    """A training step of a model with the shape of Llama-2-7B, on 2 x 1,024 tokens."""
    torch.set_default_dtype(torch.bfloat16)
    with torch.device("cuda"):
        model, tokens = transformers.LlamaForCausalLM(transformers.LlamaConfig()), torch.randint(1000, (2, 1024))
    torch.cuda.synchronize()
    start = time.perf_counter()
    if way != "eager":
        dirk.torch.enable()
    if way == "prepared":
        dirk.torch.prepare(model, tokens, labels=tokens)
    prepared = time.perf_counter()
    model(tokens, labels=tokens).loss.backward()
    torch.cuda.synchronize()
    print(f"{way:10} {time.perf_counter() - start:5.2f} s, of which {prepared - start:.2f} s before the step")


def main() -> None:
    for way in WAYS:
        with tempfile.TemporaryDirectory() as cache:
            subprocess.run([sys.executable, __file__, way], env={**os.environ, "CUDA_CACHE_PATH": cache}, check=True)


if __name__ == "__main__":
    first_step(sys.argv[1]) if sys.argv[1:] else main()
