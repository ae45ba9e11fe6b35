"""Features of a pretrained sentence encoder, in which texts of like meaning lie close together."""

import functools
import math
import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

from ofal_sklearn.data.checks import check_count
from ofal_sklearn.encoders.columns import is_free_text
from ofal_sklearn.encoders.embedder import Embedder, folder_version, full_path
from ofal_sklearn.extras import require
from ofal_sklearn.runtime import seeded

# Part of every cache key. Raise it when a change here alters the features.
_PREPROCESSING_VERSION = 1
# Texts are sorted by length within a chunk, so a larger one wastes less on padding.
_BATCHES_PER_CHUNK = 64
# A text with more characters than this for each token of a passage counts as long.
_MAX_CHARACTERS_PER_TOKEN = 20


class TextEmbedder(Embedder):
    """Turn texts into the embeddings of a pretrained sentence-transformers model.

    Needs the ``text`` extra. The weights are downloaded on first use and never trained. The
    object holds only their name, so it pickles to a few hundred bytes, and `transform` works
    without `fit`.

    `X` is a list, array or Series of strings, or a data frame. A frame's text columns are joined
    into one text for each row, and its other columns are passed on. An empty cell is an empty text.

    Parameters
    ----------
    backbone : str or path, default="sentence-transformers/all-MiniLM-L6-v2"
        A model's name on the Hugging Face hub, or a folder that holds one. The default reads
        English; ``"sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"`` reads many
        languages.
    columns : str or list, optional
        The columns of a frame to embed. By default, those that hold free text, or failing that
        the one with the longest strings.
    prompt : str, optional
        Put before each text, for models that expect it, such as ``"query: "`` for E5.
    max_passages : int, default=8
        A text that is too long for the model is cut into passages, and their embeddings are
        averaged. If there are more than this, so many are taken, evenly from first to last.
    batch_size : int, default=32
        Passages that the model sees at a time.
    precision : {"auto", "float32"}, default="auto"
        ``"auto"`` multiplies in bfloat16 from 500 rows up, on processors that are faster at it.
    cache : bool or path, default=True
        The folder that keeps embeddings between runs, by text and settings. True is
        ``$OFAL_CACHE`` if set, else the user's cache folder. False keeps nothing.
    device : str, default="auto"
        A torch device. ``"auto"`` takes a GPU, CUDA's or Apple's, if there is one.
    verbose : bool, default=False
        Show progress on standard error.

    Attributes
    ----------
    text_columns_, other_columns_ : list or None
        The columns that are embedded, and those that are passed on. None if `fit` saw no frame.
    folder_ : str or None
        The full path of a `backbone` that is a folder.

    Examples
    --------
    >>> TextEmbedder().fit_transform(["Where is my card?", "Cancel it"]).shape  # doctest: +SKIP
    (2, 384)
    """

    text_columns_: list[Any] | None
    other_columns_: list[Any] | None

    def __init__(
        self,
        backbone: str | os.PathLike[str] = "sentence-transformers/all-MiniLM-L6-v2",
        *,
        columns: Hashable | Sequence[Hashable] | None = None,
        prompt: str | None = None,
        max_passages: int = 8,
        batch_size: int = 32,
        precision: str = "auto",
        cache: bool | str | os.PathLike[str] = True,
        device: str = "auto",
        verbose: bool = False,
    ) -> None:
        self.backbone = backbone
        self.columns = columns
        self.prompt = prompt
        self.max_passages = max_passages
        self.batch_size = batch_size
        self.precision = precision
        self.cache = cache
        self.device = device
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the text columns, if `X` is a frame, and the backbone, if it is a folder.

        Parameters
        ----------
        X : sequence of str, or DataFrame
        y : ignored

        Returns
        -------
        self
        """
        self._check_parameters()
        rows = _read(X)
        self.folder_ = full_path(self.backbone)
        self.text_columns_, self.other_columns_ = (
            self._split_columns(rows) if isinstance(rows, pd.DataFrame) else (None, None)
        )
        return self

    def transform(self, X: Any) -> np.ndarray | pd.DataFrame:
        """Compute the embedding of each text, or read it from the cache.

        Parameters
        ----------
        X : sequence of str, or DataFrame

        Returns
        -------
        ndarray of shape (n_texts, n_features), float32
            Rows of unit length. If `X` has other columns than text, a DataFrame of those,
            followed by ``textembedder0``, ``textembedder1`` and so on.
        """
        self._check_parameters()
        rows = _read(X)
        text, others = getattr(self, "text_columns_", None), getattr(self, "other_columns_", None)
        if isinstance(rows, pd.Series):
            if others:
                raise ValueError(f"X must be a frame with the columns {text + others}, as in fit.")
            return self._embed_texts([_as_text(cell) for cell in rows])

        if text is None or others is None:
            text, others = self._split_columns(rows)
        _require_columns(rows, text + others)
        cells = rows[text].itertuples(index=False, name=None)
        features = self._embed_texts(["\n".join(filter(None, map(_as_text, c))) for c in cells])
        if not others:
            return features
        embedded = pd.DataFrame(features, rows.index, _feature_names(features.shape[1]), copy=False)
        return pd.concat([rows[others], embedded], axis=1)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns that are passed on, then ``textembedder0``, ``textembedder1`` and so on."""
        others = getattr(self, "other_columns_", None) or []
        return np.array(others + _feature_names(self._embed_texts([""]).shape[1]), dtype=object)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("max_passages", self.max_passages)
        if not isinstance(self.backbone, str | os.PathLike) or not self.backbone:
            raise ValueError(f"backbone={self.backbone!r} is not valid. Pass a name or a folder.")
        if not isinstance(self.prompt, str | None):
            raise ValueError(f"prompt={self.prompt!r} is not valid. Pass a string or None.")

    def _split_columns(self, frame: pd.DataFrame) -> tuple[list[Any], list[Any]]:
        named: Any = self.columns
        if named is None:
            text = _find_text_columns(frame)
        else:
            text = list(named) if pd.api.types.is_list_like(named) else [named]
        if not text:
            raise ValueError("X has no column of text. Name the one to embed with columns=.")
        _require_columns(frame, text)
        return text, [name for name in frame.columns if name not in text]

    def _locate_backbone(self) -> tuple[str, str]:
        """What to load, and a name that tells it from every other model."""
        if folder := self._find_folder(self.backbone):
            return folder, folder_version(folder)
        name = self.folder_ or os.path.expanduser(self.backbone)
        if not isinstance(self.backbone, str) or os.path.isabs(name) or name.startswith("."):
            raise ValueError(f"backbone={name!r} is not a folder. Pass one, or a name on the hub.")
        return name, name

    def _embed_texts(self, texts: list[str]) -> np.ndarray:
        _, version = self._locate_backbone()
        return self._embed_all(
            texts,
            embed=self._embed,
            content=str.encode,
            settings=ascii(
                ["text", _PREPROCESSING_VERSION, version, self.prompt, int(self.max_passages)]
            ),
            chunk_size=_BATCHES_PER_CHUNK * self.batch_size,
        )

    def _embed(self, texts: list[str]) -> np.ndarray:
        with _loading_bars(self.verbose):
            model = _load_backbone(*self._locate_backbone(), self._choose_device())
        passages = [
            (row, passage, n_tokens)
            for row, parts in enumerate(_cut(model, texts, self.prompt or "", self.max_passages))
            for passage, n_tokens in parts
        ]
        # The library sorts by characters, which leaves more padding than sorting by tokens.
        passages.sort(key=lambda passage: -passage[2])
        rows, parts, n_tokens = map(list, zip(*passages, strict=True))
        encode = functools.partial(
            model.encode, prompt=self.prompt, batch_size=self.batch_size, show_progress_bar=False
        )
        batches = gen_batches(len(parts), self.batch_size)
        vectors = np.concatenate([encode(parts[batch]) for batch in batches])
        sums = np.zeros((len(texts), vectors.shape[1]), np.float32)
        np.add.at(sums, rows, normalize(vectors) * np.maximum(n_tokens, 1)[:, None])
        return normalize(sums)


def _feature_names(n_features: int) -> list[str]:
    return [f"textembedder{i}" for i in range(n_features)]


def _read(X: Any) -> pd.Series | pd.DataFrame:
    if isinstance(X, str | bytes | os.PathLike):
        raise ValueError("X must hold several texts, but is a single one. Pass [X].")
    if isinstance(X, Iterator | Mapping):
        raise ValueError(f"X is a {type(X).__name__}. Pass a list of texts, or a frame.")
    if hasattr(X, "to_pandas"):  # Polars and Arrow
        X = X.to_pandas()
    if not isinstance(X, pd.Series | pd.DataFrame):
        cells = np.array(X if hasattr(X, "shape") else list(X), dtype=object)
        if cells.ndim not in (1, 2):
            raise ValueError(f"X is a {type(X).__name__} of no texts. Pass strings, or a frame.")
        X = pd.Series(cells) if cells.ndim == 1 else pd.DataFrame(cells).infer_objects()
    if len(X) == 0:
        raise ValueError("X holds no text. Pass at least one.")
    if isinstance(X, pd.DataFrame) and X.columns.has_duplicates:
        raise ValueError("X has two columns of the same name. Rename one.")
    if isinstance(X, pd.Series) and X.notna().any() and not _has_strings(X):
        kind = type(X.dropna().iloc[0]).__name__
        raise ValueError(f"X holds {kind} values, not text. Pass the texts as strings.")
    return X


def _has_strings(column: pd.Series) -> bool:
    return any(isinstance(cell, str) for cell in column)


def _find_text_columns(frame: pd.DataFrame) -> list[Any]:
    strings = [name for name in frame.columns if _has_strings(frame[name])]
    if len(strings) < 2:
        return strings
    sample = frame[strings].iloc[:: max(1, len(frame) // 2000)].map(_as_text)
    free_text = [name for name in strings if is_free_text(sample[name].replace("", None))]
    return free_text or [sample.map(len).mean().idxmax()]


def _require_columns(frame: pd.DataFrame, names: list[Any]) -> None:
    if absent := [name for name in names if name not in frame.columns]:
        raise ValueError(f"X lacks the columns {absent}. It has {list(frame.columns)}.")


def _as_text(cell: Any) -> str:
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return ""
    # Half of a surrogate pair, as in an emoji that was cut in two, would stop the tokenizer.
    return str(cell).strip().encode(errors="replace").decode()


def _cut(
    model: Any, texts: list[str], prompt: str, max_passages: int
) -> Iterator[list[tuple[str, int]]]:
    """For each text, the passages that stand for it, each with its number of tokens."""
    if model.max_seq_length in (None, math.inf):  # a static model reads any length
        yield from ([(text, len(text))] for text in texts)
        return
    tokenize = functools.partial(model.tokenizer, add_special_tokens=False, verbose=False)
    room = max(1, model.max_seq_length - len(model.tokenizer(prompt)["input_ids"]))
    # Long texts are tokenized one at a time, which bounds the memory.
    starts = [text[: _MAX_CHARACTERS_PER_TOKEN * room] for text in texts]
    for text, start, ids in zip(texts, starts, tokenize(starts)["input_ids"], strict=True):
        if text == start and len(ids) <= room:
            yield [(text, len(ids))]
            continue
        spans = tokenize(text, return_offsets_mapping=True)["offset_mapping"] or [(0, 0)]
        n_passages = math.ceil(len(spans) / room)
        edges = np.linspace(0, len(spans), n_passages + 1).round().astype(int)
        taken = np.linspace(0, n_passages - 1, min(n_passages, max_passages)).round().astype(int)
        yield [
            (text[spans[first][0] : spans[end - 1][1]], int(end - first))
            for first, end in zip(edges[taken], edges[taken + 1], strict=True)
        ]


@contextmanager
def _loading_bars(shown: bool) -> Iterator[None]:
    require("sentence_transformers", "text")
    logging = require("transformers.utils.logging", "text")
    hide = logging.is_progress_bar_enabled() and not shown
    if hide:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        if hide:
            logging.enable_progress_bar()


@functools.lru_cache(maxsize=1)
def _load_backbone(name: str, version: str, device: str) -> Any:
    """`version` is here so that a folder is loaded again once its files have changed."""
    library = require("sentence_transformers", "text")
    with seeded(0):
        try:
            return library.SentenceTransformer(name, device="cpu").float().to(device)
        except (OSError, ValueError) as error:
            raise ValueError(
                f"backbone={name!r} could not be loaded ({' '.join(str(error).split())}). Pass a "
                "sentence-transformers folder or hub name; a name's first use needs a connection."
            ) from error
