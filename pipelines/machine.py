"""How many runs this machine holds, and its GPUs."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from vtdata.cores import cores

RUN_BYTES = 2 * 10**9  # a run of msdp_peg takes 1.6 GB


def capacity(devices: int = 1, root: Path = Path("/")) -> int:
    """How many runs, each with a process per device, fit the cores and the memory."""
    limits = [cores(), _available_bytes(root) / RUN_BYTES, *_cgroup_limits(root)]
    return max(1, math.floor(min(limits) / devices))


def gpus() -> list[str]:
    """The GPUs that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in visible.replace(" ", "").split(",") if name not in ("", "-1")]
    import torch

    return [str(index) for index in range(torch.cuda.device_count())]


def _available_bytes(root: Path) -> int:
    if found := re.search(r"MemAvailable:\s*(\d+) kB", _text(root / "proc/meminfo")):
        return int(found[1]) * 1024
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _cgroup_limits(root: Path) -> Iterator[float]:
    """The processes that each limit of a container or a cluster's job allows (v2 or v1)."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controller, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        for group in (root / "sys/fs/cgroup" / controller / x for x in (own, *own.parents)):
            memory = _text(group / "memory.max") or _text(group / "memory.limit_in_bytes")
            if memory.isdigit():
                yield int(memory) / RUN_BYTES - 0.5  # the launcher lives there too
            quota, _, period = _text(group / "cpu.max").partition(" ")
            quota = quota or _text(group / "cpu.cfs_quota_us")
            if quota.isdigit():
                yield int(quota) / int(period or _text(group / "cpu.cfs_period_us"))


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
