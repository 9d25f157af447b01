"""A pretrained sentence encoder, frozen: the meaning vectors of `accurate`."""

import copy
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray

from ..catalog import CheckpointError

FOLDER_VARIABLE = "UNBRAID_ENCODER"
WORD_PIECES = 48
_CPU_BATCH, _GPU_BATCH = 32, 1024
# These are equally wide, so one would pass for the other and give wrong parents.
_VOCABULARY_SIZES = {
    "sentence-transformers/all-MiniLM-L6-v2": 30_522,
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": 250_037,
    "ibm-granite/granite-embedding-107m-multilingual": 250_002,
}


def _transformers() -> Any:
    try:
        import transformers
    except ImportError:
        raise CheckpointError("this model needs a sentence encoder: install unbraid's `accurate` extra") from None
    transformers.logging.disable_progress_bar()
    return transformers


def own_pooling(name: str) -> Literal["mean", "cls"]:
    """As the encoder's own sentence-transformers config says."""
    try:
        path = _transformers().utils.cached_file(os.environ.get(FOLDER_VARIABLE) or name, "1_Pooling/config.json")
    except OSError:
        return "mean"
    return "cls" if json.loads(Path(path).read_bytes()).get("pooling_mode_cls_token") else "mean"


class SentenceEncoder:
    """Unit vectors: the pooled states of a Hugging Face model. On a GPU it runs in half precision."""

    def __init__(
        self, name: str, size: int, device: str = "cpu", dtype: torch.dtype | None = None, pooling: str | None = None
    ) -> None:
        transformers = _transformers()
        source = os.environ.get(FOLDER_VARIABLE) or name
        try:
            self.tokeniser = transformers.AutoTokenizer.from_pretrained(source)
            model = transformers.AutoModel.from_pretrained(source, use_safetensors=True)
        except (OSError, ValueError) as error:
            cure = f"connect to huggingface.co, or set {FOLDER_VARIABLE} to a folder that holds {name}"
            raise CheckpointError(f"cannot load the encoder {source}: {cure} ({str(error)[:120]})") from None
        if model.config.hidden_size != size:
            raise CheckpointError(f"{source} is {model.config.hidden_size} wide, and the model expects {size}")
        if name in _VOCABULARY_SIZES and model.config.vocab_size != _VOCABULARY_SIZES[name]:
            raise CheckpointError(f"{source} is another encoder: set {FOLDER_VARIABLE} to a folder that holds {name}")
        self._size, self._pooling = size, pooling or own_pooling(name)
        self._place(model, device, dtype)

    def _place(self, model: Any, device: str, dtype: torch.dtype | None = None) -> None:
        self._model = model.to(device, dtype or (torch.float32 if device == "cpu" else torch.float16)).eval()
        self._device, self._batch = device, _CPU_BATCH if device == "cpu" else _GPU_BATCH

    def on(self, device: str) -> "SentenceEncoder":
        """A copy."""
        other = copy.copy(self)
        other._place(copy.deepcopy(self._model), device)
        return other

    def __call__(self, sentences: Sequence[str], pieces: int = WORD_PIECES) -> NDArray[np.float32]:
        if not sentences:
            return np.zeros((0, self._size), np.float32)
        return self.encode_pieces(self.tokeniser(list(sentences), truncation=True, max_length=pieces)["input_ids"])

    @torch.inference_mode()
    def encode_pieces(self, pieces: Sequence[Sequence[int]]) -> NDArray[np.float32]:
        """Sentences of like length share a batch, and the vectors come back from the device once."""
        lengths = np.array([len(sentence) for sentence in pieces])
        by_length, sums = np.argsort(lengths), []
        for start in range(0, len(pieces), self._batch):
            chosen = by_length[start : start + self._batch]
            present = np.arange(lengths[chosen[-1]]) < lengths[chosen, None]
            numbers = np.full(present.shape, self.tokeniser.pad_token_id)
            numbers[present] = [number for index in chosen for number in pieces[index]]
            ids, mask = (torch.from_numpy(array).to(self._device, torch.long) for array in (numbers, present))
            states = self._model(input_ids=ids, attention_mask=mask).last_hidden_state  # [sentence, piece, dimension]
            sums.append(
                states[:, 0].float() if self._pooling == "cls" else (states.float() * mask[..., None]).sum(dim=1)
            )
        vectors = np.empty((len(pieces), self._size), np.float32)
        vectors[by_length] = torch.nn.functional.normalize(torch.cat(sums), dim=1).cpu().numpy()
        return vectors
