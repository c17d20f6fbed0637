"""Taxel maps against physics. The true load is the constraint force on the object's free joint."""

import mujoco
import numpy as np
import pytest
from mujoco.batch import Batch

from vtdata import InputError
from vtdata.sim.touch import BatchTouch, Pad, Touch, add_pads, hand_map
from vtdata.sim.touch.spread import spread

PAD = Pad("pad", normal=(0, 0, 1))
PLATE = '<geom name="pad" type="box" size=".011 .01875 .003" pos="0 0 -.003"/>'
X, Y = np.meshgrid(*(np.linspace(-half, half, 65)[1::2] for half in (0.011, 0.01875)))
OBJECTS = {  # each reaches 6 mm below its middle
    "box": 'type="box" size=".006 .01 .006"',
    "cylinder": 'type="cylinder" size=".006 .011" euler="90 0 0"',
    "disc": 'type="cylinder" size=".007 .006"',
    "capsule": 'type="capsule" size=".006 .007" euler="90 0 0"',
    "sphere": 'type="sphere" size=".006"',
    "ellipsoid": 'type="ellipsoid" size=".008 .014 .006"',
    "triangle": 'type="mesh" mesh="triangle"',
}


def scene(shape, pad=PLATE, soft=False, turn="0 0 0", more=""):
    """An object of 100 g on a pad whose top is z = 0. A soft one sinks through millimetres."""
    prism = " ".join(f"{x} {y} {z}" for x, y in [(-8, -8), (8, -8), (0, 16)] for z in (-6, 6))
    return mujoco.MjSpec.from_string(f"""
    <mujoco>
      <option cone="elliptic" gravity="0 0 0"/>
      <default>
        <geom condim="4" friction="1 .003" solref="{0.07 if soft else 0.004} 1"
              solimp="{".5 .5" if soft else ".95 .95"} .001"/>
      </default>
      <asset><mesh name="triangle" vertex="{prism}" scale=".001 .001 .001"/></asset>
      <worldbody>
        <body euler="{turn}">{pad}</body>
        <body name="object" pos="0 0 .006" simple="false">
          <freejoint/><geom name="object" {OBJECTS.get(shape, shape)} mass=".1"/>{more}
        </body>
      </worldbody>
    </mujoco>""")


def press(spec, load=(0, 0, -1, 0, 0, 0), at=(0, 0, 0), steps=150):
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qpos[:3] += at
    data.xfrc_applied[-1] = load
    mujoco.mj_step(model, data, steps)
    mujoco.mj_forward(model, data)
    return model, data


def feel(spec, *args, pad=PAD, **kwargs):
    model, data = press(spec, *args, **kwargs)
    return Touch(model, [pad]).read(data)[0]


def true_wrench(data):
    """The force on the pad, and its moment about the world's origin."""
    force, turn = -data.qfrc_constraint[:3], data.xmat[-1].reshape(3, 3)
    return force, np.cross(data.qpos[:3], force) - turn @ data.qfrc_constraint[3:]


def taxel_wrench(taxels):
    forces = np.moveaxis(taxels, 0, -1).astype(float) * (1, 1, -1)
    return forces.sum((0, 1)), np.cross(np.dstack([X, Y, 0 * X]), forces).sum((0, 1))


def errors(shape, soft, rng):
    """Under a random load: the relative errors of force and moment, and that of the centre."""
    load = rng.uniform(-1, 1, 6) * (0.1, 0.1, 0.3, 0, 0, 0.001) - (0, 0, 1, 0, 0, 0)
    at = np.append(rng.uniform(0.002, 0.003, 2) * rng.choice([-1, 1], 2), -0.002 * soft)
    model, data = press(scene(shape, soft=soft), load, at, steps=25)
    ours, true = taxel_wrench(Touch(model, [PAD]).read(data)[0]), true_wrench(data)
    relative = [np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(ours, true, strict=True)]
    centres = [moment[:2] / force[2] for force, moment in (ours, true)]
    return *relative, np.linalg.norm(centres[0] - centres[1]), -data.contact.dist.min()


@pytest.mark.parametrize("shape", OBJECTS)
@pytest.mark.parametrize("soft", [False, True])
def test_taxels_give_the_force_the_moment_and_the_centre_of_pressure(shape, soft):
    rng = np.random.default_rng(0)
    for _ in range(5):
        force, moment, centre, depth = errors(shape, soft, rng)
        assert force < 1e-4 and moment < 0.05 and centre < 0.001
        assert depth > 0.001 if soft else depth < 0.0002


@pytest.mark.parametrize("share", [0.3, 0.7, 0.99])
def test_a_load_that_nearly_tips_a_box_moves_the_centre_and_no_pressure_is_negative(share):
    taxels = feel(scene("box"), (0, 0, -1, -0.01 * share, 0.006 * share, 0))
    assert taxels[2].min() == 0 and taxels.dtype == np.float32
    centre = [np.average(z, weights=taxels[2]) for z in (X, Y)]
    np.testing.assert_allclose(centre, [0.006 * share, 0.01 * share], atol=3e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [3, 32])
def test_any_patch_takes_any_centre_of_pressure_and_stays_finite(count):
    rng, half = np.random.default_rng(0), np.tile([0.011, 0.05], (500, 1))
    patch = np.zeros((500, count, count), np.float32)
    for each in patch:
        (top, bottom), (left, right) = np.sort(rng.integers(count, size=(2, 2)))
        each[top : bottom + 1, left : right + 1] = 1
    centre, force = rng.uniform(-1.2, 1.2, (500, 2)) * half, np.tile([0.0, 0, 1], (500, 1))
    maps = spread(patch, half, force, centre, np.zeros(500))
    np.testing.assert_allclose(maps.sum(axis=(2, 3)), force, atol=1e-5)
    grid = np.linspace(-1, 1, 2 * count + 1)[1::2]
    found = np.column_stack([maps[:, 2].sum(axis=i) @ grid for i in (1, 2)]) * half
    np.testing.assert_allclose(found, centre.clip(half * grid[0], half * grid[-1]), atol=2.1e-4)


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("shape", OBJECTS)
def test_the_patch_is_the_objects_section_at_the_top_of_the_gel(shape, soft):
    model, data = press(scene(shape, soft=soft), (0, 0, -0.3, 0, 0, 0), (0.001, -0.002, 0))
    x, y, z = X - data.qpos[0], Y - data.qpos[1], data.qpos[2] - 0.0005
    section = {
        "box": (abs(x) < 0.006) & (abs(y) < 0.01),
        "cylinder": (np.hypot(x, z) < 0.006) & (abs(y) < 0.011),
        "disc": np.hypot(x, y) < 0.007,
        "capsule": x**2 + (abs(y) - 0.007).clip(0) ** 2 + z**2 < 0.006**2,
        "sphere": x**2 + y**2 + z**2 < 0.006**2,
        "ellipsoid": (x / 0.008) ** 2 + (y / 0.014) ** 2 + (z / 0.006) ** 2 < 1,
        "triangle": (y > -0.008) & (3 * abs(x) < 0.016 - y),
    }[shape]
    patch = Touch(model, [PAD]).read(data)[0, 2] > 0
    assert (patch & section).sum() / (patch | section).sum() > 0.9


def test_a_sphere_sunk_through_the_gel_presses_hardest_in_the_middle():
    pressure = feel(scene("sphere", soft=True), (0, 0, -0.3, 0, 0, 0))[2]
    assert (np.diff(pressure[16, 9:16]) > 0).all() and pressure[16, 9] > 0


def test_two_geoms_leave_two_patches_and_one_that_cannot_collide_leaves_none():
    more = """<geom type="box" size=".004 .003 .006" pos="0 -.012 0" mass=".1"/>
              <geom size=".007" mass="0" contype="0" conaffinity="0"/>"""
    pressure = feel(scene('type="box" size=".004 .003 .006" pos="0 .012 0"', more=more))[2]
    assert pressure[abs(Y) < 0.008].sum() == 0
    assert pressure[Y > 0].sum() == pytest.approx(0.5, abs=0.01)
    assert (pressure[(abs(X) < 0.004) & (abs(abs(Y) - 0.012) < 0.003)] > 0).all()


def test_shear_points_along_the_load_and_swirls_with_a_twist():
    taxels = feel(scene("box"), (0.2, -0.1, -1, 0, 0, 0))
    touched = taxels[2] > 0
    np.testing.assert_allclose(taxels[0, touched] / taxels[2, touched], 0.2, atol=0.01)
    np.testing.assert_allclose(taxels[1, touched] / taxels[2, touched], -0.1, atol=0.01)

    taxels = feel(scene("box"), (0, 0, -1, 0, 0, 0.003), steps=20)
    turning = X * taxels[1] - Y * taxels[0]
    assert (turning[taxels[2] > 0] > 0).all() and turning.sum() == pytest.approx(0.003, rel=0.05)


def test_nothing_is_felt_in_free_space_within_the_gel_or_from_behind_or_the_side():
    assert not feel(scene("box"), (0,) * 6, at=(0, 0, 0.0002)).any()
    for at, load in [((0, 0, -0.018), (0, 0, 1)), ((0.017, 0, -0.009), (-1, 0, 0))]:
        model, data = press(scene("sphere"), (*load, 0, 0, 0), at)
        assert np.linalg.norm(true_wrench(data)[0]) > 0.9
        assert not Touch(model, [PAD]).read(data).any()


def test_a_map_is_in_its_pads_frame_however_the_pad_is_described():
    load, at = (0.2, 0.1, -1, 0, 0, 0.001), (0.002, -0.003, 0)
    plain = feel(scene("triangle"), load, at)
    upright = '<geom name="pad" type="box" size=".011 .003 .01875" pos="0 .003 0"/>'
    turned = feel(scene("triangle", upright, turn="-90 0 0"), load, at, pad=Pad("pad", (0, -1, 0)))
    np.testing.assert_allclose(turned, plain, atol=0.02 * plain.max())
    flipped = feel(scene("triangle"), load, at, pad=Pad("pad", (0, 0, 1), along=(0, -1, 0)))
    np.testing.assert_allclose(flipped[:, ::-1, ::-1] * [[[-1]], [[-1]], [[1]]], plain, atol=1e-6)


def test_a_pad_of_two_geoms_spans_both_and_feels_both():
    halves = "".join(
        f'<geom name="{name}" type="box" size=".011 .009375 .003" pos="0 {y} -.003"/>'
        for name, y in (("a", -0.009375), ("b", 0.009375))
    )
    pressure = feel(scene("box", halves), pad=Pad(("a", "b"), (0, 0, 1)))[2]
    assert pressure.sum() == pytest.approx(1, abs=0.01)
    assert pressure[(abs(X) < 0.006) & (abs(Y) < 0.01)].min() > 0.7 * np.median(pressure[16, 9:23])


@pytest.mark.parametrize("shape", ["sphere", "box"])
@pytest.mark.parametrize(
    ("angle", "y", "taxel"), [(0, 0, (1, 1)), (50, 0.012, (2, 2)), (-80, -0.012, (0, 0))]
)
def test_a_curved_finger_gives_the_force_at_the_nearest_of_nine_taxels(shape, angle, y, taxel):
    finger = '<geom name="pad" type="capsule" size=".01" fromto="0 -.015 -.01 0 .015 -.01"/>'
    spec, out = scene(shape, finger), np.array([np.sin(np.radians(angle)), 0, 0])
    out[2] = np.cos(np.radians(angle))
    spec.body("object").pos = 0.016 * out + (0, y, -0.01)
    mujoco.mju_axisAngle2Quat(spec.body("object").quat, (0, 1, 0), np.radians(angle))
    model, data = press(spec, (*(-out + (0, 0.1, 0)), 0, 0, 0), steps=10)
    taxels = Touch(model, [Pad("pad", (0, 0, 1), grid=(3, 3))]).read(data)[0]
    np.testing.assert_allclose(taxels.sum((1, 2)) * (1, 1, -1), true_wrench(data)[0], atol=1e-5)
    assert np.unravel_index(taxels[2].argmax(), (3, 3)) == taxel


def batch(shapes):
    specs = [scene(shape) for shape in shapes]
    for spec in specs:
        add_pads(spec, [PAD])
    models = [spec.compile() for spec in specs]
    sim = Batch(models[0], len(models), nthread=1)
    return sim, models, BatchTouch(sim, [PAD])


def test_a_batch_of_different_models_agrees_with_single_simulations_and_any_subset():
    load = (0.1, 0.05, -1, 0, 0, 0.001)
    sim, models, touch = batch(OBJECTS)
    for order in (1, -1):  # models may change between episodes
        sim.set_models(models[::order])
        sim.reset()
        sim.xfrc_applied[:, -1] = load
        sim.step(nstep=20)
        sim.forward()
        maps = touch.read()
        for taxels, shape in zip(maps, list(OBJECTS)[::order], strict=True):
            np.testing.assert_allclose(taxels[0], feel(scene(shape), load, steps=20), atol=1e-6)
    assert (touch.read([5, 2]) == maps[[5, 2]]).all()


def test_a_batch_feels_each_simulations_own_size_and_nothing_where_there_is_no_contact():
    sim, _, touch = batch(["box"] * 3)
    sim.expand("geom_size")[1, 1, 1] /= 2
    sim.qpos[2, 2] += 0.1
    sim.xfrc_applied[:, -1, 2] = -1
    sim.step(nstep=20)
    areas = (touch.read()[:, 0, 2] > 0).sum(axis=(1, 2))
    assert areas[1] / areas[0] == pytest.approx(0.5, abs=0.08) and areas[2] == 0
    assert not touch.read([2]).any()


def test_simulations_read_together_read_as_they_do_apart():
    (model, a), (_, b), (_, c) = (
        press(scene("triangle"), (x, 0, -1, 0, 0, 0), (0, 0, z), steps=20)
        for x, z in [(0.1, 0), (0, 0.1), (-0.2, 0)]
    )
    touch = Touch(model, [PAD])
    together = touch.read_all([a, b, c])
    assert (together == [touch.read(data) for data in (a, b, c)]).all()
    assert np.sign(together[:, 0, 0].sum(axis=(1, 2))).tolist() == [1, 0, -1]


def test_a_hands_map_has_a_column_for_each_finger_below_the_palm():
    patches = np.arange(1, 18, dtype=np.float32)[:, None, None, None] * np.ones((2, 17, 3, 3, 3))
    whole = hand_map(patches, fingers=(3, 3, 3, 4, 3))
    assert whole.shape == (2, 3, 32, 32) and whole.sum() == patches.sum()
    assert whole[1, 2, 2::6, 2::6].T.tolist() == [
        [0, 1, 2, 3, 0],
        [0, 4, 5, 6, 0],
        [17, 7, 8, 9, 0],
        [0, 10, 11, 12, 13],
        [0, 14, 15, 16, 0],
    ]


def test_faults_are_named():
    model = scene("box").compile()
    for fault, message in [
        (lambda: Touch(model, [Pad("pda", (0, 0, 1))]), "did you mean 'pad'"),
        (lambda: Touch(model, [Pad(("pad", "object"), (0, 0, 1))]), "one body"),
        (lambda: Touch(model, [PAD, Pad("pad", (0, 0, 1), grid=(3, 3))]), "one grid"),
        (lambda: Pad("pad", (0, 0, 1), along=(0, 0, 2)), "parallel"),
        (lambda: Pad("pad", (0, 0, 0)), "direction"),
        (lambda: BatchTouch(Batch(model, 1, nthread=1), [PAD]), "add_pads"),
        (lambda: hand_map(np.zeros((2, 3, 3, 3)), (3,)), "only 2"),
        (lambda: hand_map(np.zeros((2, 3, 32, 32)), (2,)), "do not fit"),
    ]:
        with pytest.raises(InputError, match=message):
            fault()
