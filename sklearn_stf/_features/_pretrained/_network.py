"""One pass of a pretrained network over a picture, through ``transformers``."""

import hashlib
import inspect
import json
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Any, Self

import numpy as np

from ..._utils import Record
from ._torch import library, torch_threads
from ._weights import Weights

PRECISIONS = "int8", "bfloat16", "float32"
N_LAYERS = 4  # early ones tell where in a patch a border lies, and late ones of what
MIN_PATCH, COARSE_STEP = 8, 16  # a network with finer patches pools them, to this grid
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
CACHE_BYTES = 2**30  # of recent features: those of 1,500 photos of 320 x 213

_loading = Lock()


class Network(Record):
    """Some layers of a network, which give ``n_features`` for each ``step`` pixels."""

    weights: Weights
    layers: tuple[int, ...]
    precision: str
    step: int
    n_features: int

    def _is_valid(self) -> bool:
        return (
            self.precision in PRECISIONS
            and min(self.layers) >= 0
            and 0 < self.step <= 2**10
            and self.n_features > 0
        )

    @classmethod
    def find(
        cls, model: str | os.PathLike, layer: int | Sequence[int] | str, precision: str
    ) -> Self:
        weights = Weights.find(model)
        config = _read_config(weights.folder())
        # A layer of a pyramidal network is a whole stage.
        depth = len(getattr(config, "depths", ())) or _count_blocks(config)
        if not depth or not hasattr(config, "num_channels"):
            raise ValueError(
                "Expected a vision transformer or a convolutional network, in the "
                f"format of transformers, but '{model}' is a {config.model_type!r}."
            )
        patch = getattr(config, "patch_size", 0)
        step = patch if patch >= MIN_PATCH else COARSE_STEP
        draft = cls(weights, _choose_layers(layer, depth), precision, step, 1)
        blank = np.zeros((2 * step, 2 * step, 3), np.uint8)
        return replace(draft, n_features=draft.run(blank, 1).shape[-1])

    def run(self, picture: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Turn RGB bytes, in a whole number of patches, into read-only float16."""
        folder = self.weights.folder()
        seen = picture.shape, hashlib.sha256(picture.tobytes()).digest()
        key = self.weights.digest, self.layers, self.precision, seen
        return recent_features()(key, partial(self._compute, folder, picture, n_jobs))

    def _compute(
        self, folder: Path, picture: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        with _loading:
            depth, digest = max(self.layers), self.weights.digest
            forward = _load(folder, digest, depth, self.precision)
        grid = [size // self.step for size in picture.shape[:2]]
        with torch_threads(n_jobs) as torch, torch.inference_mode():
            states, functional, parts = forward(picture), torch.nn.functional, []
            for layer in self.layers:
                maps = states[layer].float()
                if maps.ndim == 3:  # a row of patches, after any other tokens
                    maps = maps[:, -grid[0] * grid[1] :].mT.unflatten(2, grid)
                elif maps.shape[2] > grid[0]:
                    maps = functional.adaptive_avg_pool2d(maps, grid)
                else:
                    maps = functional.interpolate(maps, grid, mode="bilinear")
                # A few patches have values a hundred times those of the others.
                maps = maps[0].permute(1, 2, 0)
                parts.append(functional.layer_norm(maps, maps.shape[2:]))
            features = torch.cat(parts, dim=2).half().numpy()
        features.flags.writeable = False
        return features


@cache
def recent_features() -> Any:
    """Return what computes features unless it has them, as in a search's later fits."""
    tools = library("cachetools")
    store = tools.LRUCache(CACHE_BYTES, lambda features: features.nbytes)
    remember = tools.cached(store, lambda key, _: key, Lock())
    return remember(lambda _, compute: compute())


def _choose_layers(layer: Any, depth: int) -> tuple[int, ...]:
    if isinstance(layer, str):
        layer = np.ceil(np.arange(1, N_LAYERS + 1) * depth / N_LAYERS).astype(int)
    layers = np.unique(layer)
    if layers.dtype.kind not in "iu" or not 0 <= layers[0] <= layers[-1] <= depth:
        raise ValueError(
            f"layer must be 'auto', or one or more whole numbers from 0 to {depth}, "
            f"the depth of this network; got {layer!r}."
        )
    return tuple(layers.tolist())


def _read_config(folder: Path) -> Any:
    read = library("transformers").AutoConfig.from_pretrained
    return read(folder, trust_remote_code=False)


def _count_blocks(config: Any) -> int:
    """Return the depth of a network whose layers are all alike, or else 0."""
    return 0 if hasattr(config, "depths") else getattr(config, "num_hidden_layers", 0)


@lru_cache(maxsize=2)
def _load(folder: Path, digest: str, depth: int, precision: str) -> Callable:
    """Return what gives the hidden states of a picture, down to ``depth`` at least."""
    torch, config = library("torch"), _read_config(folder)
    if _count_blocks(config):
        config.num_hidden_layers = max(depth, 1)
    dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
    transformers = library("transformers")
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it would report the unused layers
    try:
        model, report = transformers.AutoModel.from_pretrained(
            folder,
            config=config,
            dtype=dtype,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    finally:
        transformers.logging.set_verbosity(verbosity)
    # The library would draw them at random. No hidden state depends on a pooler.
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise ValueError(f"'{folder}' lacks weights of its network, as {missing[0]}.")
    if precision == "int8":
        # Its successor, torchao, is fast only after compiling for each size of image.
        with warnings.catch_warnings(action="ignore"):
            tools = torch.ao.quantization
            rule = {torch.nn.Linear: tools.per_channel_dynamic_qconfig}
            tools.quantize_dynamic(model, rule, inplace=True)
    settings, options = IMAGENET, {"output_hidden_states": True}
    if (path := folder / "preprocessor_config.json").exists():
        settings = settings | json.loads(path.read_bytes())
    mean, deviation = (255 * torch.tensor(settings[name]) for name in IMAGENET)
    if "interpolate_pos_encoding" in inspect.signature(model.forward).parameters:
        options["interpolate_pos_encoding"] = True

    def forward(picture: np.ndarray) -> Sequence:
        values = ((torch.tensor(picture) - mean) / deviation).permute(2, 0, 1)
        output = model(values[None].to(dtype), **options)
        return output.get("reshaped_hidden_states") or output.hidden_states

    return forward
