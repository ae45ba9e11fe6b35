"""The reader of format 1, which named our classes by module and stored all their attributes.

Those names are only read here, never imported. Each record becomes the state that format 2 has.
"""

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
    "Holdings": "walked",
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
    "SparseEncoding": "sparse_encoder",
    "TableEncoding": "table_encoder",
    "TablePerturbation": "table_perturbation",
    "TextColumn": "text_column",
    "VAE": "vae",
    "Walks": "walks",
    "Knowledge": "knowledge",
    "Trainer": "trainer",
    "Rounds": "rounds",
    "Recipe": "recipe",
    "Round": "round",
    "NetworkStudent": "network_student",
    "EstimatorStudent": "estimator_student",
}
RENAMED = {
    "_seed": "seed",
    "_n_bootstraps": "n_bootstraps",
    "_knowledge": "knowledge",
    "_trainer": "trainer",
}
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


def _state(tag: str, attributes: dict[str, Any]) -> dict[str, Any]:
    return {RENAMED.get(name, name): value for name, value in attributes.items()}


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
