"""A dataset's README, whose front matter tells `datasets.load_dataset` what the shards hold."""

from typing import Any

import yaml

from vtdata import layout
from vtdata.schema import Schema


def dataset_card(schema: Schema, episodes: int) -> str:
    # Left to itself, `datasets` guesses fields and types from the first five samples.
    features: list[dict[str, Any]] = [{"name": "json", "dtype": "json"}]
    for name, stream in schema.items():
        array: Any = stream.dtype
        for _ in range(1 + len(stream.shape)):
            array = {"list": array}
        data = {"dtype": "binary"} if layout.is_frames(stream) else array
        features.append({"name": layout.data_field(name, stream)} | data)
        features.append({"name": layout.clock_field(name), "list": "int64"})
    features += [{"name": name, "dtype": "string"} for name in ("__key__", "__url__")]
    files = [{"split": "train", "path": "data/train-*.tar"}]
    header = {
        "tags": ["robotics", "webdataset"],
        "configs": [{"config_name": "default", "data_files": files}],
        "dataset_info": {"features": features},
    }
    rows = "".join(
        f"| `{name}` | {stream.kind} | {list(stream.shape)} | {stream.dtype} |\n"
        for name, stream in schema.items()
    )
    return (
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n\n"
        f"{episodes} episodes, one to a WebDataset sample. Arrays have time first, and "
        "`<stream>.t.npy` holds each reading's time in nanoseconds. `<stream>.frames` holds raw "
        "pixels. `manifest.json` gives units, rates and the meaning of actions.\n\n"
        f"| Stream | Kind | Shape | Type |\n|---|---|---|---|\n{rows}"
    )
