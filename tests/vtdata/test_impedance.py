import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from vtdata import InputError
from vtdata.robot.impedance import Impedance, Pose
from vtdata.robot.rotations import to_matrix, to_vector

ORIGIN, REST = Pose(np.zeros(3), np.eye(3)), np.zeros(6)
ROUND = {
    "stiffness": (1000, 10),
    "damping": (10, 0.1),
    "admittance": (1e-3, 0.1),
    "force_mix": 0.25,
    "stiffest": (0, 0),
}


def press(impedance, contact, depth=1e-5, ticks=600):
    """Where a lagging servo is at each tick, when told to go `depth` into a spring along x."""
    reference = Pose(np.array([depth, 0, 0]), np.eye(3))
    along, kept = np.eye(6)[0], np.exp(-1 / impedance.rate / impedance.servo_lag)
    xs, felt, commands = [0.0, 0.0], REST, [0.0] * impedance.delay
    for _ in range(ticks):
        felt = impedance.smooth(felt, -contact * xs[-1] * along)
        pose, speed = Pose(xs[-1] * along[:3], np.eye(3)), (xs[-1] - xs[-2]) * impedance.rate
        commands.append(impedance.command(reference, pose, speed * along, felt).position[0])
        xs.append(kept * xs[-1] + (1 - kept) * commands.pop(0))
    return np.array(xs)


@pytest.mark.parametrize("angle", [0, 1e-9, 0.3, 2.5, 3.1, np.pi - 1e-9])
def test_rotations_agree_with_scipy(angle):
    axes = np.random.default_rng(0).normal(size=(4, 5, 3))
    vectors = angle * axes / np.linalg.norm(axes, axis=-1, keepdims=True)
    matrices = Rotation.from_rotvec(vectors.reshape(-1, 3)).as_matrix().reshape(4, 5, 3, 3)
    assert np.allclose(to_matrix(vectors), matrices, atol=1e-12)
    assert np.allclose(to_vector(matrices), vectors, atol=1e-10)
    assert np.allclose(to_vector(matrices[0, 0]), vectors[0, 0], atol=1e-10)


def test_the_command_is_that_of_algorithm_1_worked_by_hand():
    reference = Pose(np.array([0.01, 0, 0]), np.eye(3))
    velocity, wrench = np.array([0.2, 0, 0, 0, 0, 0]), np.array([-4, 8, 0, 0, 0, 0])
    command = Impedance(**ROUND).command(reference, ORIGIN, velocity, wrench)
    # x: 0.75 (1000 * 0.01 - 10 * 0.2) + 0.25 * -4 = 5 N, and y: 0.25 * 8 = 2 N, at 1 mm a newton.
    assert np.allclose(command.position, (0.015, 0.002, 0))
    assert np.allclose(command.axes, np.eye(3))


def test_a_torque_turns_the_command_about_the_bases_axis_however_the_tool_is_turned():
    turned = Pose(np.zeros(3), to_matrix(np.array([np.pi / 2, 0, 0])))
    command = Impedance(**ROUND).command(turned, turned, REST, np.array([0, 0, 0, 0, 0, 2]))
    expected = Rotation.from_rotvec((0, 0, 0.05)) * Rotation.from_matrix(turned.axes)
    assert np.allclose(command.axes, expected.as_matrix())


def test_the_rotational_error_takes_the_short_way_across_half_a_turn():
    reference, pose = (
        Pose(np.zeros(3), to_matrix(np.array([0, 0, yaw]))) for yaw in (0.02 - np.pi, np.pi - 0.02)
    )
    command = Impedance(**ROUND).command(reference, pose, REST, REST)
    assert np.allclose(to_vector(command.axes @ reference.axes.T), (0, 0, 0.75 * 0.04))


def test_offsets_are_bounded_and_keep_their_direction_in_a_batch():
    wrenches = np.array([[3e3, 4e3, 0, 0, 0, -500], [4, 0, 0, 0, 0, 0]])
    poses = Pose(np.zeros((2, 3)), np.tile(np.eye(3), (2, 1, 1)))
    command = Impedance(**ROUND).command(poses, poses, np.zeros((2, 6)), wrenches)
    assert np.allclose(command.position, [(0.012, 0.016, 0), (0.001, 0, 0)])
    assert np.allclose(to_vector(command.axes), [(0, 0, -0.1), (0, 0, 0)])


def test_a_pressed_spring_is_in_series_with_the_compliance():
    impedance = Impedance()
    force = 30_000 * press(impedance, 30_000, depth=0.008)[-1]
    assert force == pytest.approx(0.008 / (impedance.compliance[0] + 1 / 30_000))
    assert force == pytest.approx(20, abs=0.1)


def test_the_bare_loop_is_refused_at_the_gain_worked_by_hand():
    bare = {"stiffness": (0, 0), "damping": (0, 0), "force_mix": 1, "smoothing": 0, "delay": 0}
    p = np.exp(-0.008 / 0.04)
    most = (1 + p) / (1 - p) / 30_000
    Impedance(admittance=(0.99 * most, 0), **bare)
    with pytest.raises(InputError, match="unstable in translation against a contact of 30000"):
        Impedance(admittance=(1.01 * most, 0), **bare)


@pytest.mark.parametrize(
    ("gains", "stable"),
    [
        ({}, True),
        ({"delay": 0, "smoothing": 0.04}, True),
        ({"admittance": (2e-4, 0.01), "smoothing": 0}, True),
        ({"admittance": (3e-3, 0.06), "stiffness": (500, 40), "damping": (5, 0.6)}, False),
        ({"smoothing": 0.01}, False),
        ({"delay": 2, "damping": (0, 0)}, False),
    ],
)
def test_accepted_gains_settle_and_refused_ones_would_not(gains, stable):
    swing = np.ptp(press(Impedance(**gains, stiffest=(0, 0)), 30_000)[-50:])
    if stable:
        Impedance(**gains)
        assert swing < 1e-9
    else:
        with pytest.raises(InputError, match="unstable"):
            Impedance(**gains)
        assert swing > 1e-4


@pytest.mark.parametrize(
    ("gains", "message"),
    [
        ({"stiffness": (1e5, 40)}, "translation against a contact of 0"),
        ({"admittance": (1e-3, 5)}, "unstable in rotation"),
        ({"force_mix": 1.5}, "force_mix"),
        ({"damping": (-1, 0)}, "damping"),
        ({"stiffness": 500}, "stiffness"),
        ({"max_offset": (0, 0.1)}, "max_offset"),
    ],
)
def test_bad_gains_are_named(gains, message):
    with pytest.raises(InputError, match=message):
        Impedance(**gains)
