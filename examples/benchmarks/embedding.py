"""Time both embedders against their backbone library's plain loop, on the same rows.

python examples/benchmarks/embedding.py --data DIR

Our default multiplies in bfloat16 where the hardware has it, which the plain loop does not. So each
is timed in both precisions, which tells the gain of the arithmetic from that of the loop. It also
reports how far the features differ from the plain loop's, and what logistic regression learns from
each. Nothing is cached, and loading the weights is not timed. Run it on an idle machine.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from PIL import Image
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score
from sklearn.preprocessing import normalize
from torchvision import transforms

from ofal_sklearn import ImageEmbedder, TextEmbedder
from ofal_sklearn.runtime import choose_device, has_fast_bfloat16


def plain_text_loop(device):
    return SentenceTransformer(TextEmbedder().backbone, device=device).encode


def plain_photo_loop(device):
    ours = ImageEmbedder()
    network = timm.create_model(ours.backbone, True, num_classes=0, img_size=ours.image_size)
    network.eval().to(device)
    prepare = transforms.Compose(
        [
            transforms.Resize([ours.image_size] * 2, transforms.InterpolationMode.BICUBIC),
            transforms.ToTensor(),
            transforms.Normalize(network.pretrained_cfg["mean"], network.pretrained_cfg["std"]),
        ]
    )

    @torch.inference_mode()
    def embed(files):
        features = []
        for start in range(0, len(files), 32):
            batch = [prepare(Image.open(file).convert("RGB")) for file in files[start : start + 32]]
            features.append(network(torch.stack(batch).to(device)).float().cpu())
        return torch.cat(features).numpy()

    return embed


def ways(is_photos, device):
    embedder = ImageEmbedder if is_photos else TextEmbedder
    plain = (plain_photo_loop if is_photos else plain_text_loop)(device)
    found = {"plain loop": plain, "ours": embedder(cache=False, device=device).transform}
    if has_fast_bfloat16(device):
        autocast = torch.autocast(torch.device(device).type, torch.bfloat16)
        found["ours, float32"] = embedder(cache=False, device=device, precision="float32").transform
        found["plain loop, bfloat16"] = autocast(plain)
    return found


def load(name, folder, n_rows):
    if name == "cifar10":
        files = sorted(Path(folder, name).glob("*/*/*"))
        table = pd.DataFrame({"text": files, "label": [file.parent.name for file in files]})
    else:
        table = pd.read_csv(Path(folder, "text", f"{name}.csv")).fillna("")
    table = table.sample(min(n_rows, len(table)), random_state=0)
    return table["text"].tolist(), table["label"].to_numpy()


def accuracy(features, y):
    """Over 20 draws of a tenth of the labels, in percent."""
    is_common = pd.Series(y).duplicated(keep=False).to_numpy()
    n_labels = max(len(y) // 10, len(set(y)))
    draws = StratifiedShuffleSplit(20, train_size=n_labels, test_size=0.5, random_state=0)
    model = LogisticRegression(C=100, max_iter=1000)
    return 100 * cross_val_score(model, features[is_common], y[is_common], cv=draws).mean()


def main():
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("--data", default="data", help="see data_sets.py")
    options.add_argument("--sets", nargs="+", default=["banking77", "agnews", "cifar10"])
    options.add_argument("--rows", type=int, default=5_000)
    options.add_argument("--device", default="auto")
    args = options.parse_args()
    device = choose_device(args.device)

    results = []
    for name in args.sets:
        X, y = load(name, args.data, args.rows)
        for way, embed in ways(name == "cifar10", device).items():
            embed(X[:32])
            start, cpu_start = time.perf_counter(), time.process_time()
            features = normalize(embed(X))
            seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
            if way == "plain loop":
                plain, plain_seconds = features, seconds
            cosines = (features * plain).sum(1)
            results.append(
                {
                    "set": name,
                    "rows": len(X),
                    "way": way,
                    "seconds": round(seconds, 2),
                    "CPU seconds": round(cpu_seconds, 2),
                    "times as fast": round(plain_seconds / seconds, 2),
                    "median cosine": np.median(cosines),
                    "lowest cosine": cosines.min(),
                    "accuracy": round(accuracy(features, y), 2),
                }
            )
    print(f"{device}, {torch.get_num_threads()} threads")
    print(pd.DataFrame(results).to_string(index=False))


if __name__ == "__main__":
    main()
