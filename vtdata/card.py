"""A dataset's README, whose front matter tells `datasets.load_dataset` what the shards hold."""

from collections.abc import Mapping
from typing import Any

import yaml

from vtdata import layout
from vtdata.frames import Encoding
from vtdata.schema import Schema

ENCODINGS = {
    "zstd": "pixels, each frame compressed by zstd",
    "image": "image files",
    "image-bgr": "image files, red and blue swapped",
    "video": "a video file",
}


def dataset_card(schema: Schema, encodings: Mapping[str, Encoding]) -> str:
    # Left to itself, `datasets` guesses fields and types from the first five samples.
    features: list[dict[str, Any]] = [{"name": "json", "dtype": "json"}]
    rows = []
    for name, stream in schema.items():
        field = layout.data_field(name, stream, encodings.get(name))
        array: Any = stream.dtype
        for _ in range(1 + len(stream.shape)):
            array = {"list": array}
        is_array = field.endswith(".npy")
        features.append({"name": field} | (array if is_array else {"dtype": "binary"}))
        if name in encodings:
            features.append({"name": layout.places_field(name), "list": {"list": "int64"}})
        features.append({"name": layout.clock_field(name), "list": "int64"})
        stored = ENCODINGS.get(encodings.get(name, ""), "an array" if is_array else "raw pixels")
        rate = f"{stream.rate:g}" if stream.rate else ""
        cells = (f"`{field}`", stream.kind, str(list(stream.shape)), stream.dtype, rate, stored)
        rows.append(f"| {' | '.join(cells)} |\n")
    features += [{"name": name, "dtype": "string"} for name in ("__key__", "__url__")]
    files = [{"split": "train", "path": "data/train-*.tar"}]
    header = {
        "tags": ["robotics", "webdataset"],
        "configs": [{"config_name": "default", "data_files": files}],
        "dataset_info": {"features": features},
    }
    places = (
        " `<stream>.off.npy` locates each frame: by its offset and size in `<stream>.frames`, or "
        "by its timestamp and its key frame's in `<stream>.video`."
    )
    return (
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n\n"
        "Each WebDataset sample is an episode. Arrays have time first, and `<stream>.t.npy` holds "
        f"each reading's time in nanoseconds.{places if encodings else ''} `manifest.json` gives "
        "units, the names of components and the meaning of actions.\n\n"
        f"| Field | Kind | Shape | Type | Hz | Stored as |\n{'|---' * 6}|\n{''.join(rows)}"
    )
