"""The reader of format 1, which named our classes by module and stored all their attributes.

Those names are only read here, never imported. Each record becomes the state that format 2 has.
"""

import copy
import datetime as dt
import functools
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.storage.archive import MANIFEST, open_zip, read_archive, reporting_damage
from ofal_sklearn.storage.graph import Unpacker, build

# From a class's name in format 1 to its tag. The others stay plain records.
TAGS = {
    "ActiveLearner": "learner",
    "Augmentation": "augmentation",
    "Autoencoder": "autoencoder",
    "CategoryColumn": "category_column",
    "ColumnScaler": "column_scaler",
    "Committee": "committee",
    "Examples": "examples",
    "Holdings": "pairs",
    "ImageEmbedder": "image_embedder",
    "ImageEncoding": "pixel_encoder",
    "ImagePerturbation": "image_perturbation",
    "LabelledKFold": "labelled_k_fold",
    "LearningCurve": "learning_curve",
    "MCDropoutClassifier": "network",
    "NegativeELBO": "negative_elbo",
    "OFALActiveLearner": "ofal_learner",
    "OFALAugmenter": "augmenter",
    "OFALClassifier": "classifier",
    "Pool": "pool",
    "Readout": "readout",
    "ReadoutLoss": "readout_loss",
    "Replay": "replay",
    "Round": "round_plan",
    "SparseEncoding": "sparse_encoder",
    "TableEncoding": "table_encoder",
    "TablePerturbation": "table_perturbation",
    "TextColumn": "text_column",
    "VAE": "vae",
    "Walks": "walks",
}
RENAMED = {"_seed": "seed", "_n_bootstraps": "n_bootstraps"}
FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "timestamp": pd.Timestamp,
    "datetime": dt.datetime.fromisoformat,
    "date": dt.date.fromisoformat,
    "time": dt.time.fromisoformat,
}
_PROJECT = "ofal_sklearn.project.project.Project"


class Format1Unpacker(Unpacker):
    """Builds today's objects from the entries of a format-1 file."""

    @functools.cached_property
    def tensors(self) -> dict[str, Any]:
        import safetensors.torch

        return safetensors.torch.load(self.contents.other_members["tensors.safetensors"])

    @functools.cached_property
    def parts(self) -> list[Any]:
        return build("part", np.frombuffer(self.contents.other_members["parts.skops"], np.uint8))

    def attributes(self, packed: dict[str, Any]) -> dict[str, Any]:
        """An object's attributes."""
        return self.unpack({"named": packed})

    def build(self, node: dict[str, Any]) -> Any:
        """The object that one entry stands for. Kinds that have not changed need no case."""
        match node:
            case {"kind": "array", "number": number}:
                return self.contents.arrays[number]
            case {"kind": "array", "cells": cells, "shape": shape}:
                return build("cells", self.unpack(cells), shape)
            case {"kind": "pandas_array", "fields": [cells, dtype]}:
                # The name of a dateutil zone was written in a form that nothing reads.
                dtype = re.sub(r"tzfile\('.*zoneinfo/([\w/+-]+)'\)", r"dateutil/\1", dtype)
                return pd.array(
                    self.unpack(cells), re.sub(r"tz(utc|local|offset).*\)", "UTC", dtype)
                )
            case {"kind": "range_index", "fields": fields}:
                start, stop, step, name = self.unpack(fields)
                return pd.RangeIndex(start, stop, step, name=name)
            case {"kind": "arrow", "fields": [stream]}:
                return build("arrow_cells", build("arrow_table", self.unpack(stream)))
            case {"kind": kind, "text": text}:
                return FROM_TEXT[kind](text) if kind in FROM_TEXT else build(kind, text)
            case {"kind": "tensor", "key": key, "device": device, "channels_last": is_last}:
                learns = node["requires_grad"] if node["is_parameter"] else None
                stored = self.tensors[key]
                return build("tensor", stored, str(stored.dtype), device, is_last, learns)
            case {"kind": "tensor_shape", "sizes": sizes}:
                return build("tensor_shape", sizes)
            case {"kind": "part", "number": number}:
                return self.parts[number]
            case {"kind": "name", "name": name}:
                return build("name", _public(name))
            case {"kind": "partial", "name": name, "args": args, "keywords": keywords}:
                return build("partial", _public(name), self.unpack(args), self.attributes(keywords))
            case {"kind": "users_code", "argument": argument}:
                return self.supplied[argument]
            case {"kind": "users_module", "argument": argument, "weights": weights}:
                weights = self.unpack(weights)
                return build("users_module", self.supplied[argument], weights, node["training"])
            case {"kind": "net", "module": module, "criterion": criterion, "device": device}:
                parts = {"module": module, "criterion": criterion, "device": device}
                return build("net", self.attributes(parts))
            case {"kind": "users_net", "class": cls, "settings": settings, "trained": trained}:
                settings = self.attributes(settings)
                if "callbacks" in node:
                    settings["callbacks"] = self.supplied[node["callbacks"]]
                return build("users_net", self.unpack(cls), settings, self.unpack(trained))
            case {"kind": "users_estimator", "argument": argument, "class": name}:
                attributes = self.attributes(node["attributes"])
                return _users_estimator(self.supplied[argument], name, attributes)
            case {"kind": "object" | "layer", "class": name, "attributes": attributes}:
                return _object(name, self.attributes(attributes))
        return super().build(node)


def _public(name: str) -> str:
    return name.removeprefix("ofal_sklearn.active.strategies.")


def _object(name: str, attributes: dict[str, Any]) -> Any:
    if not name.startswith("ofal_sklearn."):
        return build("library_object", name, attributes)
    tag = TAGS.get(name.rpartition(".")[2])
    return attributes if tag is None else build(tag, _state(tag, attributes), {})


def _users_estimator(supplied: Any, name: str, attributes: dict[str, Any]) -> Any:
    from ofal_sklearn.storage.table import TABLE

    cls, name = supplied if isinstance(supplied, type) else type(supplied), name.rpartition(".")[2]
    for tag in (entry.tag for base in cls.__mro__ for entry in TABLE if entry.cls is base):
        return build(tag, _state(tag, attributes), {}, cls, name)
    return build("users_estimator", cls, name, attributes)


def _state(tag: str, old: dict[str, Any]) -> dict[str, Any]:
    """What format 2 would hold of an object with these attributes."""
    state = {RENAMED.get(name, name): value for name, value in old.items()}
    match tag:
        case "category_column":
            state["names"] = state.pop("one_hot").categories_[0]
        case "column_scaler":
            state["highest"] = np.full(len(state["median"]), 1e300)
            state["lowest"] = -state["highest"]
        case "table_encoder":
            state["embedded"], state["is_normalised"] = np.arange(0), False
        case "pixel_encoder":
            state["is_texture"] = False
        case "classifier" if "estimator_" in state:
            estimator = state["estimator_"]
            encoder = getattr(estimator, "encoding_", None) or _any_encoder(state["seeds_"].rows)
            state["predictor_"] = _predictor(estimator, encoder, state["classes_"])
            state |= {"opinions_": _only_opinion(estimator), "held_out_proba_": None}
        case "ofal_learner":
            state |= _learner_state(state.pop("_knowledge"), state.pop("_trainer"), state)
    return state


def _new(tag: str, **state: Any) -> Any:
    return build(tag, state, {})


def _predictor(estimator: Any, encoder: Any, classes: np.ndarray) -> Any:
    """With no opinions it predicts as its estimator does. They come with the next training."""
    return _new("predictor", estimator=estimator, encoder=encoder, classes_=classes)


def _only_opinion(estimator: Any) -> pd.DataFrame:
    name = pd.Index(["network" if hasattr(estimator, "net_") else "estimator"], name="opinion")
    return pd.DataFrame({"accuracy": np.nan, "brier": np.nan, "n_held_out": 0, "weight": 1.0}, name)


def _any_encoder(seeds: Any) -> Any:
    """A classifier around another model kept no encoder. That model predicts without one."""
    from ofal_sklearn.encoders.choose import fit_encoder

    return fit_encoder(seeds if seeds.shape[0] else np.zeros((2, *seeds.shape[1:])))


def _learner_state(rows: dict, trainer: dict, learner: dict) -> dict[str, Any]:
    """What was owed becomes one change of the labels that training has not seen."""
    debt, rounds = trainer.pop("debt"), trainer.pop("rounds")
    changes = {"n_changes": int(debt != "nothing"), "last_correction": int(debt == "restart")}
    # A correction that left one class had put the learner's estimator back to the untrained one.
    has_model = rounds and rounds["student"]["estimator"] is learner["estimator"]
    state = _training_state(rounds, trainer, learner["X_training"]) if has_model else None
    return {
        "given": _new("learner_data", **rows, **changes),
        "progress": _new("progress", **trainer, state=state, refreshed_at=0, trained_at=0),
    }


def _training_state(rounds: dict, trainer: dict, labelled_rows: Any) -> Any:
    from ofal_sklearn.encoders.base import fingerprints

    student, estimator = rounds["student"], rounds["student"]["estimator"]
    if "encoding" in student:
        encoder, classes = student["encoding"], student["classes"]
    else:
        encoder, classes = estimator.encoding_, estimator.classes_
    augmenter = copy.copy(trainer["augmenter"]) or _new("augmenter")
    if vae := getattr(rounds["augmenter"], "vae_", None):
        augmenter.vae = vae
    # The estimator knows these rows by heart, so they must never be used to test it.
    keys = np.empty(0, np.uint64)
    if labelled_rows is not None:
        keys = np.unique(fingerprints(encoder.encode(labelled_rows).numpy()))
    unknown = np.full((len(keys), len(classes)), np.nan)
    return _new(
        "state",
        **{n: rounds[n] for n in ("seed", "n_first_labels", "n_first_rows", "has_seen_pool")},
        predictor=_predictor(estimator, encoder, classes),
        augmenter=augmenter,
        has_vae=vae is not None,
        record=_new("record", keys=keys, proba=unknown, classes=classes),
        pairs=rounds["holdings"],
        came_trained=hasattr(trainer["template"], "net_"),
        n_labels_at_start=rounds["n_first_labels"],
        opinions=_only_opinion(estimator),
        pending=tuple(rounds["pending"]),
        history=tuple(rounds["history"]),
    )


@dataclass
class Format1Project:
    """A project as format 1 kept it. The models are built on first use.

    ``labels`` are what the data said of each row, and ``answers`` what stands now, by position.
    ``set_aside`` has the answers to rows that have left the data, by fingerprint.
    """

    id: str
    absolute: str
    relative: str | None
    options: dict[str, Any]
    schema: dict[str, Any]
    ids: list[str]
    fingerprints: list[str]
    labels: list[str | None]
    answers: dict[int, str | None]
    set_aside: dict[str, str | None]
    owed: str
    batches: list[dict[str, Any]]
    guesses: Any
    n_foreseen: int
    n_checked: int
    _build: Callable[[str], Any]

    settings = functools.cached_property(lambda self: self._build("settings"))
    embedder = functools.cached_property(lambda self: self._build("embedder"))
    learner = functools.cached_property(lambda self: self._build("learner"))


def is_project(path: Path) -> bool:
    """Whether ``path`` is a project of any format, or looks like one, rather than a model."""
    with open(path, "rb") as file:
        if file.read(15) == b"SQLite format 3":
            return True
        with suppress(DataFileError), reporting_damage(path), open_zip(file) as archive:
            return f'"class":"{_PROJECT}"'.encode() in archive.read(MANIFEST)
    return False


def read_format_1_project(path: Path, /, **code: Any) -> Format1Project | None:
    """The project at ``path``, or None if the file holds something else."""
    with open(path, "rb") as file, reporting_damage(path):
        if file.read(2) != b"PK":
            return None
        file.seek(0)
        contents = read_archive(file, path)
        if not contents.objects or contents.objects[-1].get("class") != _PROJECT:
            return None

        def follow(record: dict[str, Any], *names: str) -> dict[str, Any]:
            for name in names:
                record = contents.objects[record[name]["ref"]]["attributes"]
            return record

        def value_of(name: str) -> Any:
            with reporting_damage(path):
                return unpacker.unpack(work[name])

        work = follow(contents.objects[-1]["attributes"], "_work")
        for name, packed in work["settings"]["dict"]:
            # The user's code among the settings was called "settings", not after its parameter.
            node = (
                contents.objects[packed["ref"]] if type(packed) is dict and "ref" in packed else {}
            )
            if node.get("argument", "").startswith("settings"):
                contents.needs[name] = contents.needs.pop(node["argument"])
                node["argument"] = name
        contents.check_supplied(code, path)
        unpacker = Format1Unpacker(contents, code)
        plain = {name: value_of(name) for name in work.keys() - {"settings", "embedder", "learner"}}
        answers = unpacker.unpack(follow(work, "learner", "_knowledge", "pool")["answers"])
        return Format1Project(**plain.pop("source"), **plain, answers=answers, _build=value_of)
