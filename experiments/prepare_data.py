"""Build the folder of public data sets that the experiments, and some tests and benchmarks, take."""

import argparse
import gzip
import io
import urllib.request
import zipfile
from pathlib import Path

import numpy as np
from sklearn.datasets import fetch_openml

from smoothslice.files.atomic import replacing

UCI = "https://archive.ics.uci.edu/static/public"
TABLES = {
    "186/wine+quality.zip": ["winequality-red.csv", "winequality-white.csv"],
    "2/adult.zip": ["adult.data.gz", "adult.test.gz"],
    "45/heart+disease.zip": [
        f"processed.{name}.data" for name in ("cleveland", "hungarian", "switzerland", "va")
    ],
}


def openml(number):
    x, y = fetch_openml(data_id=number, return_X_y=True, as_frame=False)
    return x, y.astype(np.int64)


def train_and_test(x, y, train, test):
    return {"x_train": x[:train], "y_train": y[:train], "x_test": x[-test:], "y_test": y[-test:]}


def mnist():
    x, y = openml(554)
    return train_and_test(x.astype(np.uint8).reshape(-1, 28, 28), y, 20_000, 10_000)


def usps():
    x, y = openml(41082)
    grey = np.round(255 * (x - x.min()) / np.ptp(x)).astype(np.uint8)
    return train_and_test(grey.reshape(-1, 16, 16), y - y.min(), 7291, 2007)


def cifar10():
    x, y = openml(40927)
    rows = np.sort(np.concatenate([np.flatnonzero(y == label)[:400] for label in range(10)]))
    return {"x": x[rows].astype(np.uint8).reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), "y": y[rows]}


def office31(images):
    """Pooled features of an ImageNet ResNet-50, from images/DOMAIN/.../CLASS/*.jpg."""
    import torch
    from PIL import Image, ImageOps
    from transformers import ResNetModel

    network, arrays = ResNetModel.from_pretrained("microsoft/resnet-50").eval(), {}

    def features(path):
        with Image.open(path) as image, torch.no_grad():
            pixels = np.array(ImageOps.fit(image.convert("RGB"), (256, 256)))[16:240, 16:240] / 255
            scaled = torch.tensor(
                (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], dtype=torch.float32
            )
            return network(scaled.permute(2, 0, 1)[None]).pooler_output.flatten().numpy()

    for domain in ("amazon", "webcam", "dslr"):
        paths = sorted((images / domain).rglob("*.jpg"))
        if not paths:
            raise SystemExit(f"{images / domain} holds no .jpg files")
        arrays["class_names"], arrays[f"y_{domain}"] = np.unique(
            [path.parent.name for path in paths], return_inverse=True
        )
        arrays[f"x_{domain}"] = np.array([features(path) for path in paths], np.float16)
    return arrays


def tables(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for archive, names in TABLES.items():
        if all((folder / name).exists() for name in names):
            continue
        with urllib.request.urlopen(f"{UCI}/{archive}", timeout=60) as reply:
            packed = zipfile.ZipFile(io.BytesIO(reply.read()))
        for name in names:
            content = packed.read(name.removesuffix(".gz"))
            with replacing(folder / name) as draft:
                draft.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="files that it already holds are kept")
    parser.add_argument("--office", type=Path, help="the unpacked Office-31 images; this needs transformers")
    arguments = parser.parse_args()
    tables(arguments.folder / "tables")
    makers = {"mnist": mnist, "usps": usps, "cifar10": cifar10}
    if arguments.office:
        makers["office31"] = lambda: office31(arguments.office)
    for name, make in makers.items():
        if not (path := arguments.folder / f"{name}.npz").exists():
            print(f"Making {path}", flush=True)
            arrays = make()
            with replacing(path) as draft:
                np.savez_compressed(draft, **arrays)


if __name__ == "__main__":
    main()
