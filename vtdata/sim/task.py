"""The base of every task: a batch of simulations as one TorchRL environment."""

import warnings
import zlib
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import mujoco
import numpy as np
import torch
from tensordict import TensorDict, TensorDictBase
from torchrl.data import Bounded, Categorical, Composite, Unbounded
from torchrl.envs import EnvBase

from vtdata.errors import InputError, require, require_positive
from vtdata.schema import Schema, Stream
from vtdata.window import History, Window

Readings = dict[str, np.ndarray]


class Outcome(NamedTuple):
    """How a finished episode went."""

    success: bool
    total_reward: float
    steps: int


class Task(EnvBase):
    """`num_envs` simulations that step together. An episode lasts at most `max_steps`.

    Episodes are numbered in the order in which they start, and all chance in episode i comes
    from (seed, split, i). Observations hold the schema's sensors and nothing else.

    A subclass calls `declare`, and implements `begin`, `advance`, `sense` and `score`.

    Attributes:
        schema: The sensors, `action`, `reward`, `terminated` and `truncated`.
        window: How readings become observations.
        repeat: For how many steps each action is held. Only the last of them is observed.
        rngs: Each running episode's random generator.
        episodes: Each running episode's number.
        steps: How many steps each running episode has taken.
        period: The time from one action to the next, in seconds.
        running: Which episodes have not ended under the action being held. `advance` may skip the
            others.
        readings: What the sensors gave in the latest step, or in the latest reset for its episodes.
        success: Which episodes stand solved after the latest step.
        outcomes: The latest hundred finished episodes.
    """

    renderer: str | None = None

    def __new__(cls, *_: Any, **__: Any) -> Self:
        # EnvBase's is a classmethod, which makes jsonargparse read it in place of `__init__`.
        return super().__new__(cls)

    def __init__(self, num_envs: int, max_steps: int) -> None:
        require_positive(num_envs=num_envs, max_steps=max_steps)
        super().__init__(batch_size=torch.Size([num_envs]), device="cpu")
        self.num_envs, self.max_steps = num_envs, max_steps
        self.rngs = [np.random.default_rng(0)] * num_envs
        self.episodes = np.zeros(num_envs, np.int64)
        self.readings: Readings = {}
        self.success, self.running = np.zeros(num_envs, bool), np.ones(num_envs, bool)
        self.outcomes: deque[Outcome] = deque(maxlen=100)
        self.steps, self._returns = np.zeros(num_envs, np.int64), np.zeros(num_envs)
        self.reseed(0)

    @abstractmethod
    def begin(self, ids: np.ndarray) -> None:
        """Set up new episodes in the simulations `ids`, drawing only from their `rngs`."""

    @abstractmethod
    def advance(self, action: np.ndarray) -> None:
        """Run every simulation for one step under actions in [-1, 1]."""

    @abstractmethod
    def sense(self, ids: np.ndarray, first: bool) -> Readings:
        """Each sensor's readings since the last step, `(len(ids), count, ...)`; one if `first`."""

    @abstractmethod
    def score(self) -> tuple[np.ndarray, np.ndarray]:
        """Each simulation's reward for the step just run, and whether it has succeeded."""

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Which episodes the latest step terminated, and which it cut short before `max_steps`."""
        return self.success, np.zeros(self.num_envs, bool)

    def check(self) -> None:
        """Raise if the step just run cannot be trusted."""

    def findings(self, i: int) -> dict[str, bool | float]:
        """What there is to report of simulation i's episode besides success, as it ends."""
        return {}

    def expert(self) -> np.ndarray:
        """A scripted action for each simulation. It may use the true state."""
        raise InputError(f"{type(self).__name__} has no scripted expert")

    def declare(self, sensors: dict[str, Stream], action: Stream, window: Window) -> None:
        """Set the schema, the window and TorchRL's specs."""
        flag = Stream("flag", dtype="bool", rate=action.rate)
        reward = replace(flag, kind="reward", dtype="float32")
        results = {"reward": reward, "terminated": flag, "truncated": flag}
        self._declared = Schema(sensors | {"action": action} | results)
        self.configure(window)

        n = self.num_envs
        self.action_spec = Bounded(-1.0, 1.0, (n, *action.shape))
        self.reward_spec = Unbounded((n, 1))
        ends = ("done", "terminated", "truncated")
        self.done_spec = Composite(
            {name: Categorical(2, (n, 1), dtype=torch.bool) for name in ends}, shape=(n,)
        )

    def configure(self, window: Window, repeat: int = 1) -> None:
        """Set the window, and for how many steps an action is held. A reset must follow."""
        require_positive(repeat=repeat)
        rate = self._declared["action"].rate
        faster = [name for name, stream in self._declared.items() if stream.rate != rate]
        require(
            repeat == 1 or not faster,
            f"repeat must be 1, since {', '.join(faster)} is not read once a step",
        )
        self.repeat, self.period = repeat, repeat / (rate or 1)
        self.schema = Schema(
            {
                name: replace(stream, rate=stream.rate and stream.rate / repeat)
                for name, stream in self._declared.items()
            }
        )
        sensors, n = self.schema.sensors, self.num_envs
        self.window, self._history = window, History(sensors, window, n)
        self.observation_spec = Composite(
            {
                name: Unbounded((n, *shape), dtype=getattr(torch, sensors[name].dtype))
                for name, shape in window.shapes(sensors).items()
            },
            shape=(n,),
        )

    def reseed(self, seed: int, split: str = "train", first_episode: int = 0) -> None:
        """Choose the episodes that resets start from now on. Splits share no episodes."""
        require(seed >= 0, f"seed must not be negative, but is {seed}")
        self._seed, self._split = seed, zlib.crc32(split.encode())
        self.next_episode = first_episode

    def provenance(self) -> dict[str, Any]:
        """What a dataset or policy should record, as it may not carry over if these change."""
        return {
            "task": type(self).__name__,
            "mujoco": mujoco.__version__,
            "renderer": self.renderer,
        }

    def require_fits(self, schema: Schema, window: Window, provenance: Mapping[str, Any]) -> None:
        """Raise unless a network with this schema and window can run here.

        Warn if it learned under another simulator or renderer.
        """
        self.schema.require_streams(schema, f"the task {type(self).__name__}")
        ours, theirs = self.window.shapes(schema.sensors), window.shapes(schema.sensors)
        require(ours == theirs, f"the task's window gives {ours}, but the network takes {theirs}")
        for key in ("mujoco", "renderer"):
            now = self.provenance()[key]
            if (then := provenance.get(key, now)) != now:
                warnings.warn(f"the network learned with {key} {then}, not {now}", stacklevel=2)

    def _set_seed(self, seed: int | None) -> None:
        self.reseed(seed or 0)

    def _reset(self, tensordict: TensorDictBase | None, **_: Any) -> TensorDictBase:
        chosen = None if tensordict is None else tensordict.get("_reset", None)
        ids = np.arange(self.num_envs) if chosen is None else np.flatnonzero(chosen.numpy())
        for i in ids:
            key = (self._split, self.next_episode)
            self.rngs[i] = np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=key))
            self.episodes[i] = self.next_episode
            self.next_episode += 1
        self.steps[ids] = self._returns[ids] = 0
        self.begin(ids)
        self.readings = self.sense(ids, first=True)
        self._history.start(ids, self.readings)
        running = np.zeros(self.num_envs, bool)
        return self._observe(running, running.copy())

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        action = tensordict["action"].detach().double().numpy()
        require(bool(np.isfinite(action).all()), "the action holds NaN or infinity")
        reward, terminated, truncated = self._hold(action.clip(-1, 1))
        self.readings = self.sense(np.arange(self.num_envs), first=False)
        self._history.push(self.readings)
        self._returns += reward
        self.outcomes.extend(
            Outcome(bool(self.success[i]), float(self._returns[i]), int(self.steps[i]))
            for i in np.flatnonzero(terminated | truncated)
        )
        return self._observe(terminated, truncated, reward=reward.astype(np.float32))

    def _hold(self, action: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The summed reward, terminated and truncated of `repeat` steps, up to each end."""
        total = np.zeros(self.num_envs)
        solved, terminated, truncated = np.zeros((3, self.num_envs), bool)
        self.running = running = np.ones(self.num_envs, bool)
        for _ in range(self.repeat):
            self.advance(action)
            self.check()
            reward, self.success = self.score()
            self.steps += running
            over, cut_short = self.ends()
            total += reward * running
            solved[running] = self.success[running]
            terminated |= running & over
            truncated |= running & ~over & (cut_short | (self.steps >= self.max_steps))
            running &= ~(terminated | truncated)
            if not running.any():
                break
        self.success = solved
        return total, terminated, truncated

    def _observe(
        self, terminated: np.ndarray, truncated: np.ndarray, **more: np.ndarray
    ) -> TensorDict:
        scalars = dict(
            more, terminated=terminated, truncated=truncated, done=terminated | truncated
        )
        arrays = self._history.view() | {name: x[:, None] for name, x in scalars.items()}
        tensors = {name: torch.from_numpy(x) for name, x in arrays.items()}
        return TensorDict(tensors, self.batch_size, device=self.device)


TaskFactory = Callable[[int], Task]
"""Makes a task from `num_envs`: a task's class, or in YAML its `class_path` and other arguments."""
