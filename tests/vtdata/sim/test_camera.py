import mujoco
import numpy as np
import pytest
from mujoco.batch import Batch

from vtdata.sim import make
from vtdata.sim.camera import Camera

SCENE = """<mujoco><worldbody>
  <geom type="plane" size="0 0 1" rgba="1 0 0 1"/>
  <body mocap="true"><geom type="box" size=".2 .1 .3" rgba="0 1 0 1"/></body>
  <body><freejoint/><geom type="capsule" size=".1 .5" rgba="0 0 1 1"/></body>
</worldbody></mujoco>"""


def test_cached_scenery_and_culling_show_what_casting_every_ray_would():
    rng, eye = np.random.default_rng(0), np.array([1.0, 0, 1])
    sim = Batch(mujoco.MjModel.from_xml_string(SCENE), 20, nthread=1)
    camera = Camera(sim, eye, target=(0, 0, 0), fov=60, size=24)
    for turn in range(6):
        sim.qpos[:] = rng.uniform(-0.6, 1.2, sim.qpos.shape)  # some reach behind the camera
        sim.mocap_pos[turn % 2 :: 2] = rng.uniform(-0.4, 0.4, (10, 1, 3))
        sim.forward(stage=mujoco.mjtStage.mjSTAGE_POS)
        _, geoms = sim.ray(eye, camera._rays)
        images = camera.draw(np.arange(20), [])
        np.testing.assert_array_equal(images.argmax(-1).reshape(20, -1), geoms)


def test_each_simulation_is_drawn_with_its_own_model_as_it_changes():
    other = (
        SCENE.replace(".2 .1 .3", ".4 .3 .1")
        .replace(".1 .5", ".3 .6")
        .replace("0 0 1 1", "1 1 0 1")
    )
    models = [mujoco.MjModel.from_xml_string(xml) for xml in (SCENE, other)]

    def film(model, count):
        sim = Batch(model, count, nthread=1)
        sim.qpos[:, :3] = (0, 0.6, 0.3)
        camera = Camera(sim, eye=(2, 0, 1), target=(0, 0, 0), fov=60, size=24)
        sim.forward()
        return sim, lambda: camera.draw(np.arange(count), [])

    alone = np.concatenate([film(model, 1)[1]() for model in models])
    assert (alone[0] != alone[1]).any()
    sim, draw = film(models[0], 2)
    for order in ([0, 1], [1, 0]):
        sim.set_models([models[i] for i in order])
        np.testing.assert_array_equal(draw(), alone[order])
    sim.set_models(models[1])
    np.testing.assert_array_equal(draw(), alone[[1, 1]])


def test_up_is_up_and_left_is_left():
    sim = Batch(mujoco.MjModel.from_xml_string(SCENE), 1, nthread=1)
    camera = Camera(sim, eye=(-5, 0, 2), target=(0, 0, 2), fov=60, size=32)
    sim.mocap_pos[:] = (0, 1.5, 3.5)
    sim.forward()
    rows, columns = np.nonzero(camera.draw(np.arange(1), [])[0, ..., 0] == 0)
    assert rows.min() < 10 and columns[rows < 10].max() < 10


def test_pixel_noise_is_gaussian_and_fresh_in_each_frame():
    clean, noisy = (make("peg", 8, pixel_noise=level).reset()["image"] for level in (0, 0.03))
    noise = (noisy.float() - clean)[(clean > 40) & (clean < 215)] / 255
    assert (noise.mean(), noise.std()) == pytest.approx((0, 0.03), abs=5e-4)
    assert (noise.abs() < 0.06).float().mean() == pytest.approx(0.954, abs=0.01)
    task = make("peg")
    task.reset()
    first, second = (task.camera.draw(np.arange(1), task.rngs) for _ in range(2))
    assert (first != second).mean() > 0.9
