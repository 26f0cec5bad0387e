"""dirk.torch.experts behind transformers' interface for experts."""

from typing import Any

import torch
from torch import Tensor

from ._experts import experts


def _activation_of(module: Any) -> Any:
    """The name of one that Dirk can fuse, or else the module's own function."""
    from transformers import activations
    from transformers.integrations import moe

    function = getattr(module, "act_fn", None)
    is_silu = function is torch.nn.functional.silu or type(function) in (torch.nn.SiLU, activations.SiLUActivation)
    if not module.has_gate:
        return "silu" if is_silu else function
    is_usual_gate = getattr(module._apply_gate, "__func__", None) is moe._default_apply_gate
    return "swiglu" if is_silu and is_usual_gate else module._apply_gate


def experts_forward(module: Any, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
    name = "gate_up_proj" if module.has_gate else "up_proj"
    up, down = getattr(module, name), module.down_proj
    if module.is_transposed:
        up, down = up.mT, down.mT
    biases = {"up_bias": getattr(module, f"{name}_bias"), "down_bias": module.down_proj_bias} if module.has_bias else {}
    x = hidden_states if torch.is_autocast_enabled(hidden_states.device.type) else hidden_states.to(up.dtype)
    y = experts(x, top_k_index, top_k_weights, up, down, activation=_activation_of(module), **biases)
    return y.to(hidden_states.dtype)


def register_experts() -> None:
    """Makes "dirk" a choice for transformers' experts_implementation."""
    from transformers.integrations import moe

    moe.ExpertsInterface.register("dirk", experts_forward)
