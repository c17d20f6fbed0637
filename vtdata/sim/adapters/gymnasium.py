"""Any Gymnasium environment with continuous actions as a task."""

from copy import deepcopy
from typing import Any

import numpy as np
from PIL import Image

from vtdata.errors import InputError, import_extra, require, require_positive, unknown
from vtdata.schema import Kind, Stream
from vtdata.sim.adapters.adapter import Adapter, build_alike, import_prefix
from vtdata.sim.adapters.compatibility import bridge_joint_types
from vtdata.sim.adapters.spaces import sources
from vtdata.sim.task import Readings
from vtdata.window import Window


class Gymnasium(Adapter):
    """A Gymnasium environment, whose observations become streams.

    Args:
        num_envs: How many environments step together.
        id: The environment, as `gymnasium.make` takes it: `Name-v0` or `module:Name-v0`.
        options: Further arguments of `gymnasium.make`.
        observe: The streams to keep of its observation. By default, all.
        kinds: The kind of each stream for which the guess from its name and shape is wrong.
        image_size: If given, the rendered picture is the stream `image`, a square of this side.
        success_key: The entry of a step's info that tells of success. By default, `is_success`
            or `success`.
        max_steps: When an episode is truncated. By default, at the environment's own limit.
        window: What a step observes. By default, the latest readings.
    """

    def __init__(
        self,
        num_envs: int = 1,
        id: str = "Pendulum-v1",
        options: dict[str, Any] | None = None,
        observe: list[str] | None = None,
        kinds: dict[str, Kind] | None = None,
        image_size: int | None = None,
        success_key: str | None = None,
        max_steps: int | None = None,
        window: Window | None = None,
    ) -> None:
        settings = dict(options or {})
        if image_size is not None:
            require_positive(image_size=image_size)
            settings["render_mode"] = "rgb_array"
        if max_steps is not None:
            require_positive(max_steps=max_steps)
            settings["max_episode_steps"] = max_steps
        envs = build_alike(lambda: _make(id, deepcopy(settings)), num_envs)
        env, actions = envs[0], envs[0].action_space
        require(
            hasattr(actions, "low") and actions.dtype.kind == "f",
            f"{id} has the actions {actions}, but a task needs a Box of floats",
        )
        limit = max_steps or env.spec.max_episode_steps
        require(limit is not None, f"{id} has no time limit; give max_steps")
        super().__init__(envs, limit)
        self.bound(actions.low, actions.high)
        self.id, self._success_key = id, success_key
        self._latest: list[Any] = [None] * num_envs
        self._reported = np.zeros(num_envs, bool)

        period = getattr(env.unwrapped, "dt", None)
        rate = float(1 / period) if period else env.metadata.get("render_fps")
        self._sources = sources(env.observation_space, observe, kinds or {}, rate)
        sensors = {name: source.stream for name, source in self._sources.items()}
        self._image_size = image_size
        if image_size:
            require("rgb_array" in env.metadata.get("render_modes", ()), f"{id} does not render")
            require("image" not in sensors, f"{id} has an image already; leave it out by observe")
            sensors["image"] = Stream("image", (image_size, image_size, 3), "uint8", rate=rate)
            self.renderer = "gymnasium"
        require(bool(sensors), "nothing is observed")
        self.declare(sensors, Stream("action", (actions.low.size,), rate=rate), window or Window())

    def restart(self, i: int) -> None:
        self._latest[i], _ = self.envs[i].reset(seed=int(self.rngs[i].integers(2**31)))
        self._reported[i] = False

    def apply(self, i: int, action: np.ndarray) -> tuple[float, bool, bool, bool]:
        box = self.envs[i].action_space
        action = action.reshape(box.shape).astype(box.dtype).clip(box.low, box.high)
        self._latest[i], reward, terminated, truncated, info = self.envs[i].step(action)
        key = self._success_key or ("is_success" if "is_success" in info else "success")
        self._reported[i] |= key in info
        if self._success_key and (terminated or truncated) and not self._reported[i]:
            raise unknown("entry of info", key, map(str, info))
        return float(reward), bool(info.get(key, False)), bool(terminated), bool(truncated)

    def sense(self, ids: np.ndarray, first: bool) -> Readings:
        readings = {
            name: [source.read(self._latest[i]) for i in ids]
            for name, source in self._sources.items()
        }
        if size := self._image_size:
            pictures = (Image.fromarray(self.envs[i].render()).convert("RGB") for i in ids)
            readings["image"] = [np.array(picture.resize((size, size))) for picture in pictures]
        return {name: np.stack(values)[:, None] for name, values in readings.items()}

    def provenance(self) -> dict[str, Any]:
        return super().provenance() | {"environment": self.id}


def _make(id: str, options: dict[str, Any]) -> Any:
    gymnasium = import_extra("gymnasium", "gymnasium")
    bridge_joint_types()
    name = import_prefix(id)
    try:
        return gymnasium.make(name, **options)
    except gymnasium.error.NameNotFound as error:
        hint = "If a package registers it, write package:Name-v0."
        raise InputError(f"{unknown('environment', name, gymnasium.registry)} {hint}") from error
    except (gymnasium.error.Error, TypeError) as error:
        raise InputError(f"gymnasium cannot build {id}: {error}") from error
