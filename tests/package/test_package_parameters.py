"""Every parameter of the package takes effect, is refused, or is one of the manual's hints."""

import ast

import dirk as package
import dirk.torch as helpers
import numpy as np
import pytest
import torch
from dirk import testing
from dirk._alias import CUstream
from dirk.cute.runtime import from_dlpack
from environment import ROOT

# Python's protocols, PyTorch's operators and hooks, and a cache's key dictate these, and the last two only raise.
DICTATED = {"find_spec", "__exit__", "__get__", "_", "_save", "_backward", "__torch_dispatch__", "_enter", "_leave"}
DICTATED |= {"_text", "Kernel.__call__", "refuse", "_plans_of", "__deepcopy__", "_refuse_second_derivative"}
OPERATORS = ("_convolutions.py", "_sdpa.py")  # whose functions have the signatures of PyTorch's


def unread_parameters(node, owner=""):
    for child in ast.iter_child_nodes(node):
        yield from unread_parameters(child, f"{node.name}." if isinstance(node, ast.ClassDef) else "")
    if not isinstance(node, ast.FunctionDef) or {node.name, owner + node.name} & DICTATED:
        return
    if ast.unparse(node.body[-1]) not in ("...", "raise NotImplementedError"):
        read = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        taken = {each.arg for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg)}
        yield from taken - read - {"self", "cls", "_", "__"}


def test_the_manual_lists_every_parameter_that_is_not_read():
    hints = (ROOT / "docs/python.md").read_text().partition("## Hints")[2].partition("\n## ")[0]
    # What stands in for Triton's driver and torch.cuda has their signatures, and docs/triton.md says what it does.
    paths = [path for path in (ROOT / "python/dirk").rglob("*.py") if path.parent.name != "triton"]
    paths = [path for path in paths if path.name not in OPERATORS]
    trees = [ast.parse(path.read_text()) for path in paths]
    unread = {name for tree in trees for name in unread_parameters(tree)}
    assert "preprocess" in unread and not [name for name in unread if f"`{name}`" not in hints]


def test_a_view_keeps_its_element_type():
    bits = torch.tensor([1.5, -2.0], dtype=torch.float16).view(torch.int16)
    view = from_dlpack(bits)
    view.element_type = package.Float16
    view[1] = 0.25
    assert from_dlpack(view).element_type is package.Float16
    assert view[0] == 1.5 and bits.view(torch.float16)[1] == 0.25
    view = from_dlpack(np.ones(2, "i2"))
    view.element_type = package.Float16
    with pytest.raises(package.UnsupportedError, match="indexed as another type"):
        view[0]


def test_arguments_that_contradict_each_other_are_refused():
    arguments = testing.JitArguments(CUstream(16))
    with pytest.raises(package.ArgumentError, match="kernel_arguments or workspace_generator"):
        testing.benchmark(print, kernel_arguments=arguments, workspace_generator=lambda: arguments)
    with pytest.raises(package.ArgumentError, match="stream must be the one among the function's arguments"):
        testing.benchmark(print, kernel_arguments=arguments, stream=CUstream(32))
    with pytest.raises(package.ArgumentTypeError, match="init_config must be a RandomInitConfig"):
        helpers.create_and_permute_torch_tensor((2,), torch.float32, init_config=helpers.ScalarInitConfig(1))
