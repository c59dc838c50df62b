"""An embedding model on disk: which files make one, what identifies it, and downloading it."""

import os
import re
from functools import lru_cache
from pathlib import Path

from blake3 import blake3
from msgspec import Struct

from knowlvcs.errors import NotFoundError, RemoteError
from knowlvcs.files import make_private_folder, replacing

VECTORS_FILE = "vectors.db"  # In the store's folder.
TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
# In order of preference. A quantized model is a quarter of the size.
WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")

# Part of every model's identity. Change it with anything that changes the vector of a text.
_RECIPE = b"1"


class ModelFiles(Struct, frozen=True):
    """`stamps` holds each file's size and time, so that a replaced model is unequal to the old."""

    tokenizer: Path
    weights: Path
    pooling: Path | None
    stamps: tuple[tuple[int, int], ...]


def is_hub_name(model: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model, re.ASCII))


def find_model(folder: Path) -> ModelFiles | None:
    if not os.path.isdir(folder):  # Every write comes here, so the common case returns early.
        return None
    weights = next((folder / name for name in WEIGHTS if os.path.isfile(folder / name)), None)
    if not weights or not os.path.isfile(tokenizer := folder / TOKENIZER):
        return None
    pooling = folder / POOLING if os.path.isfile(folder / POOLING) else None
    stats = [path.stat() for path in (tokenizer, weights, pooling) if path]
    return ModelFiles(tokenizer, weights, pooling, tuple((stat.st_size, stat.st_mtime_ns) for stat in stats))


@lru_cache(4)
def identity(files: ModelFiles) -> bytes:
    """A hash of the files, so that a copy shares cached embeddings and a new release of a model does not."""
    digest = blake3(_RECIPE)
    for path in filter(None, (files.tokenizer, files.weights, files.pooling)):
        digest.update_mmap(path)
    return digest.digest(16)


def _fetch(name: str, afresh: bool) -> dict[str, str]:
    """Each file that the model needs, with its place in the Hugging Face cache."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import HfApi, hf_hub_download

    try:
        held = set(HfApi().list_repo_files(name))
        weights = next((file for file in WEIGHTS if file in held), None)
        if weights and TOKENIZER in held:
            wanted = [file for file in (POOLING, TOKENIZER, weights) if file in held]
            return {file: hf_hub_download(name, file, force_download=afresh) for file in wanted}
    except Exception as error:  # Its errors, and its HTTP library's, share no base.
        reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise RemoteError(
            f"The model {name} could not be downloaded: {reason}.",
            "Check the name and the network, or set search.vector.model to a folder that holds a model.",
        ) from None
    raise NotFoundError(
        f"{name} is not an ONNX model with a {TOKENIZER}.", "Set search.vector.model to one that is."
    )


def download_model(name: str, folder: Path, *, afresh: bool = False) -> None:
    """The one place where search uses the network. `afresh` distrusts the Hugging Face cache."""
    import shutil

    fetched = _fetch(name, afresh)
    for file in (*WEIGHTS, POOLING):
        if file not in fetched:
            (folder / file).unlink(missing_ok=True)
    # The weights come last, and without them the folder holds no model.
    for file, source in fetched.items():
        make_private_folder(folder)
        make_private_folder((folder / file).parent)
        with open(source, "rb") as original, replacing(folder / file) as copy:
            shutil.copyfileobj(original, copy)
