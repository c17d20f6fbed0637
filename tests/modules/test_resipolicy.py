import math
from functools import partial

import numpy as np
import pytest
import torch

import modules
import vtdata
from modules.imitation import Actions, Diffusion, DiffusionPolicy
from modules.resipolicy import (
    Corrector,
    FineActions,
    GatedEncoder,
    ResidualLearner,
    ResiPolicy,
    StemEncoder,
)
from modules.resipolicy.fusion import gated_logits, in_contact
from modules.resipolicy.residuals import Residuals, planning_steps
from vtdata import InputError, Schema, Stream, Window
from vtdata.episode import Episode

SCHEMA = Schema(
    {
        "camera": Stream("image", (16, 16, 3), "uint8", rate=10),
        "gel": Stream("touch", (16, 16, 3), "uint8", rate=10),
        "fingertip": Stream("wrench", (6,), rate=10),
        "proprio": Stream("state", (2,), rate=10, names=("x", "z")),
        "wrench": Stream("wrench", (6,), rate=60),
        "action": Stream("action", (2,), rate=10, names=("x", "z")),
    }
)
SLOW = SCHEMA.select(name for name in SCHEMA if name != "wrench")
FAST = SCHEMA.select(["wrench", "action"])
WINDOW, EXECUTE = Window({"wrench": 6}, {"action": 4}), 3


def observe(count, force=0.0):
    pictures = torch.randint(256, (2, count, 16, 16, 3), dtype=torch.uint8)
    return {
        "camera": pictures[0],
        "gel": pictures[1],
        "fingertip": force * torch.nn.functional.normalize(torch.randn(count, 6)),
        "proprio": torch.randn(count, 2),
        "wrench": torch.randn(count, 6, 6),
    }


def master(sensors=SLOW.sensors, encoder=GatedEncoder):
    schema = SCHEMA.select([*sensors, "action"])
    diffusion = Diffusion((4, 2), 8, (8,), groups=2, prediction="sample", sample_steps=2)
    window = Window(horizon=WINDOW.horizon)
    actions = Actions(schema, ["x", "z"])
    return DiffusionPolicy(schema, encoder(schema, window), actions, diffusion, EXECUTE)


def corrector(**options):
    network = Corrector(FAST, 6, EXECUTE, width=8, **options).requires_grad_(False)
    network.head[-1].weight.normal_()
    return network


def test_contact_is_a_norm_above_the_threshold():
    forces = torch.tensor([[3.0, 4.0], [3.0, 4.1], [0.0, -6.0]])
    assert in_contact(forces, 5).tolist() == [False, True, True]


def test_the_gate_leaves_touch_no_weight_at_all():
    queries, keys = torch.ones(2, 1, 1, 4), torch.tensor([0.0, 0.5]).view(2, 1).expand(2, 1, 2, 4)
    weights = gated_logits(queries, keys, torch.tensor([False, True])).softmax(-1).view(2, 2)
    assert weights[0].tolist() == [1, 0]
    assert weights[1, 1] == pytest.approx(math.e / (1 + math.e))


@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("stream", ["gel", "fingertip"])
def test_touch_has_no_effect_before_contact_and_has_one_after(stream, bf16):
    policy, noise = master(), torch.randn(2, 4, 2)
    force = torch.tensor([[0.09], [0.11]])
    readings = observe(2, force)
    with torch.autocast("cpu", enabled=bf16):
        one = policy(readings, noise)
        other = policy(readings | {stream: observe(2, force)[stream]}, noise)
    assert torch.equal(one[0], other[0])
    assert not torch.equal(one[1], other[1])


@pytest.mark.parametrize("encoder", [partial(GatedEncoder, threshold=None), StemEncoder])
def test_without_the_gate_touch_always_has_an_effect(encoder):
    policy, readings = master(encoder=encoder), observe(1)
    other = readings | {"gel": observe(1)["gel"]}
    assert not torch.allclose(policy.context(readings), policy.context(other))


def test_the_encoder_takes_the_streams_that_there_are():
    schema = SCHEMA.select(["camera", "wrench"])
    encoder = GatedEncoder(schema, Window({"wrench": 6}), "wrench", vector_tokens=1)
    readings = observe(2)
    readings["wrench"][0, -1] = 0  # only the latest reading says whether there is contact
    assert encoder.gate(readings).tolist() == [False, True]
    assert encoder(readings).streams == ("camera", "wrench")
    with pytest.raises(InputError, match="fingertip"):
        GatedEncoder(schema, Window())
    with pytest.raises(InputError, match="needs a camera"):
        GatedEncoder(SCHEMA.select(["gel", "fingertip"]), Window())


def test_fine_actions_magnify_small_offsets_and_decode_exactly():
    actions, origin = FineActions(SLOW, ["x"]), torch.tensor([[0.4, 0.0]])
    chunks = origin + torch.tensor([0, 0.001, 0.02, 0.021]).view(1, 4, 1)
    actions.fit(chunks, origin)
    near, _, far = actions.encode(chunks, origin)[0].diff(dim=0)
    assert near[0] > 4 * far[0]
    torch.testing.assert_close(near[1], far[1])
    torch.testing.assert_close(actions.decode(actions.encode(chunks, origin), origin), chunks)


@pytest.mark.parametrize("reading", [18, 23])
def test_the_corrector_is_causal(reading):
    network, wrench = corrector(), torch.randn(1, 36, 6)
    given = torch.randn(1, 6, 2), torch.arange(6)[None] % EXECUTE
    later = wrench.clone()
    later[0, reading] += 1
    changed = (network(wrench, *given) != network(later, *given)).any(2)[0]
    assert changed.tolist() == [False] * 3 + [True] * 3


def test_the_papers_corrector_reads_only_the_wrench():
    network, wrench = corrector(sees_master=False), torch.randn(1, 12, 6)
    one, other = (network(wrench, torch.randn(1, 2, 2), torch.full((1, 2), k)) for k in (0, 1))
    assert torch.equal(one, other)


def test_stepping_a_reading_at_a_time_equals_running_on_the_sequence():
    policy, steps = ResiPolicy(master(), corrector()), 7
    runner, alone = policy.runner(2), policy.master.runner(2)
    wrench, place = torch.randn(2, steps * 6, 6), torch.arange(steps).expand(2, -1) % EXECUTE
    deltas, planned = [], []
    for window in wrench.split(6, dim=1):
        for reading in window.unbind(1)[:5] if deltas else ():
            runner.reflex(reading.numpy())
        readings = observe(2) | {"wrench": window}
        deltas.append(runner(readings) - alone(readings))
        planned.append(alone.planned())
    whole = policy.corrector(wrench, torch.stack(planned, 1), place)
    assert whole.abs().mean() > 0.01
    torch.testing.assert_close(torch.stack(deltas, 1), whole)


def test_the_reflex_decides_the_step_anew_on_the_latest_readings():
    policy, readings, late = ResiPolicy(master(), corrector(span=1)), observe(1), torch.randn(5, 6)
    runner = policy.runner()
    first, wrench = runner(readings), torch.cat([readings["wrench"][0], late])
    for count, reading in enumerate(late.numpy(), 1):
        fresher = policy.runner()(readings | {"wrench": wrench[None, count : count + 6]})
        assert not torch.allclose(fresher, first)
        np.testing.assert_allclose(runner.reflex(reading[None]), fresher, atol=1e-6)


def test_a_reset_forgets_one_episode_and_keeps_the_others():
    policy, readings, past = ResiPolicy(master(), corrector()), observe(2), observe(2)
    reset, fresh, kept = (policy.runner(2) for _ in range(3))
    reset(past), kept(past)
    for runner in (reset, fresh):
        runner.reset(np.array([0]), [np.random.default_rng(1)])
    expected = torch.stack([fresh(readings)[0], kept(readings)[1]])
    torch.testing.assert_close(reset(readings), expected, atol=1e-4, rtol=0)


def test_the_runner_names_what_is_wrong():
    runner, readings = ResiPolicy(master(), corrector()).runner(), observe(1)
    with pytest.raises(InputError, match="ask for that first"):
        runner.reflex(np.zeros((1, 6)))
    with pytest.raises(InputError, match="wrench must hold 6 readings"):
        runner(readings | {"wrench": torch.zeros(1, 6)})


def test_chunks_are_drawn_at_the_start_and_then_every_so_often():
    assert planning_steps(np.arange(7), 3).tolist() == [0, 0, 0, 3, 3, 3, 6]
    assert planning_steps(np.arange(7), 3, 2).tolist() == [0, 0, 2, 2, 2, 5, 5]


@pytest.fixture
def yielding(tmp_path):
    """Demonstrations that go from the pose along the latest force, which a master cannot know."""
    rng = np.random.default_rng(0)
    with vtdata.Writer(tmp_path / "data", SCHEMA.select(["proprio", *FAST]), WINDOW) as writer:
        for steps in rng.integers(4, 9, 48):
            wrench = rng.uniform(-1, 1, (6 * steps + 1, 6)).astype(np.float32)
            pose = np.tile(rng.normal(size=2).astype(np.float32), (steps + 1, 1))
            readings = {"proprio": pose, "wrench": wrench, "action": (pose + wrench[::6, :2])[:-1]}
            rates = {name: SCHEMA[name].rate for name in readings}
            clocks = {k: np.arange(len(x)) * 600 // rates[k] for k, x in readings.items()}
            writer.add(Episode(readings, clocks))
    return tmp_path / "data"


def test_the_target_is_the_expert_less_the_masters_action_in_use(yielding):
    frozen, dataset = master(["proprio"], StemEncoder), vtdata.open(yielding)
    frozen.actions.scale.spread.fill_(2)
    frozen.draw = lambda readings, _: torch.arange(4.0)[:, None].expand(len(_), 4, 2)
    batch = Residuals(vtdata.Steps(dataset), frozen, "wrench", 0).batch(np.array([0, EXECUTE]))
    for row, episode in zip(batch, (dataset[0], dataset[1]), strict=True):
        force = torch.tensor(episode["wrench"][:-1:6, :2])
        place = torch.arange(len(force)) % EXECUTE
        assert torch.equal(row["wrench"][row["count"], -1, :2], force)
        torch.testing.assert_close(row["target"][row["count"]], force / 2 - place[:, None])


def test_the_corrector_learns_what_the_master_cannot_and_freezes_with_it(
    yielding, tmp_path, trainer
):
    frozen = master(["proprio"], StemEncoder)
    modules.save(frozen, tmp_path / "master")
    model = ResidualLearner(tmp_path / "master", yielding, lr=1e-2, warmup=5, schedule="cosine")
    trainer(max_steps=150, limit_val_batches=0).fit(model)
    modules.save(model.parts()["policy"], tmp_path / "policy")
    policy = modules.load(tmp_path / "policy")
    for name, weights in frozen.state_dict().items():
        assert torch.equal(policy.master.state_dict()[name], weights)

    readings = {"proprio": torch.randn(64, 2), "wrench": 2 * torch.rand(64, 6, 6) - 1}
    expert = readings["proprio"] + readings["wrench"][:, -1, :2]
    full, alone = ((x.runner(64)(readings) - expert).abs().mean() for x in (policy, policy.master))
    assert full < alone / 2
