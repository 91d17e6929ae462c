"""Tiny networks with random weights, in folders, so that no test needs a download."""

import atexit
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

HAS_EXTRA = all(map(find_spec, ["cachetools", "torch", "transformers"]))
BLOCKS = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2}
BLOCKS |= {"patch_size": 8, "image_size": 32, "initializer_range": 0.2}
STAGES = {"embedding_size": 8, "hidden_sizes": [8, 8, 16], "depths": [1, 1, 1]}
SETTINGS = {
    "dinov2": BLOCKS,
    "vit": BLOCKS | {"intermediate_size": 32},
    "resnet": STAGES | {"layer_type": "basic"},
    "swin": {"embed_dim": 8, "depths": [1, 1], "num_heads": [1, 2], "window_size": 2},
    "bert": {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1},
}
ROOT = TemporaryDirectory()
atexit.register(ROOT.cleanup)


@cache
def network(kind="dinov2", seed=0):
    """Return the folder of a network."""
    import torch
    from transformers import AutoConfig, AutoModel

    torch.manual_seed(seed)
    folder = Path(ROOT.name, f"{kind}-{seed}")
    config = AutoConfig.for_model(kind, **SETTINGS[kind])
    AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)
