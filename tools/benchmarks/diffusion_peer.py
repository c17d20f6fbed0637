"""Runs in LeRobot's environment. It answers each line of input with a rate, or its U-Net's size."""

import json
import sys
import time
from collections.abc import Callable

import torch
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.policies.diffusion.configuration_diffusion import DiffusionConfig
from lerobot.policies.diffusion.modeling_diffusion import DiffusionPolicy

settings, widths, seconds = json.loads(sys.argv[1])
torch.set_num_threads(1)
STATE, SCENE = "observation.state", "observation.environment_state"
config = DiffusionConfig(
    input_features={
        STATE: PolicyFeature(FeatureType.STATE, (widths["proprio"],)),
        SCENE: PolicyFeature(FeatureType.ENV, (widths["scene"],)),
    },
    output_features={"action": PolicyFeature(FeatureType.ACTION, (widths["action"],))},
    noise_scheduler_type="DDIM",
    device="cpu",
    **settings,
)
policy = DiffusionPolicy(config)
optimizer = config.get_optimizer_preset().build(policy.get_optim_params())
observation = {STATE: torch.randn(1, widths["proprio"]), SCENE: torch.randn(1, widths["scene"])}


def updates(size: int, bf16: bool) -> float:
    batch = {
        name: torch.randn(size, config.n_obs_steps, x.shape[1]) for name, x in observation.items()
    }
    batch["action"] = torch.randn(size, config.horizon, widths["action"])
    batch["action_is_pad"] = torch.zeros(size, config.horizon, dtype=torch.bool)

    def update() -> None:
        with torch.autocast("cpu", enabled=bf16):
            loss, _ = policy(batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    policy.train()
    return rate(update, ("update", size, bf16))


def chunks() -> float:
    @torch.inference_mode()
    def chunk() -> None:
        policy.reset()
        policy.select_action(dict(observation))

    policy.eval()
    return rate(chunk, ("chunk",))


def parameters() -> int:
    return sum(x.numel() for x in policy.diffusion.unet.parameters())


def rate(work: Callable[[], None], case: tuple[object, ...]) -> float:
    if case not in warm:
        warm.add(case)
        work()
    start, count = time.process_time(), 0
    while time.process_time() < start + seconds:
        work()
        count += 1
    return count / (time.process_time() - start)


warm: set[tuple[object, ...]] = set()
answers: dict[str, Callable[..., float]] = {
    "update": updates,
    "chunk": chunks,
    "parameters": parameters,
}
for line in sys.stdin:
    name, *arguments = json.loads(line)
    print(answers[name](*arguments), flush=True)
