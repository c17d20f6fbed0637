"""Taxel maps for pads and fingers: shear x, shear y and pressure, in newtons a taxel.

A `Pad` names geoms that exist, and says which way they face. In a batch:

    pads = [Pad("left_pad", normal=(0, -1, 0)), Pad("right_pad", normal=(0, 1, 0))]
    add_pads(spec, pads)                # before compiling; with `set_models`, to every spec
    sim = Batch(spec.compile(), 32)
    touch = BatchTouch(sim, pads)
    sim.step(nstep=3)
    maps = touch.read(ids)              # (len(ids), pads, 3, 32, 32)

A hand's pads are small, and `hand_map` lays them out as one map:

    pads = [Pad(geom, normal=(0, -1, 0), grid=(3, 3)) for geom in (*links, "palm")]
    maps = hand_map(touch.read(ids), fingers=(3, 3, 3, 4, 3))     # (len(ids), 3, 32, 32)

One `MjModel` and `MjData`, such as robosuite's, need nothing added:

    touch = Touch(model, [Pad(("fingerpad", "fingertip"), normal=(0, -1, 0))])
    maps = touch.read(data)             # (pads, 3, 32, 32); `read_all` takes several

Read straight after `step`, `rollout` or a full `forward`. That gives the last substep's forces and
costs no more physics. In a batch, a partial `forward` (or `step(stage=mjSTAGE_POS)`) silently
leaves another simulation's forces behind: read before it, and keep the maps for `sense`.
"""

from vtdata.sim.touch.batch import BatchTouch, add_pads
from vtdata.sim.touch.layout import hand_map
from vtdata.sim.touch.pad import Pad
from vtdata.sim.touch.single import Touch

__all__ = ["BatchTouch", "Pad", "Touch", "add_pads", "hand_map"]
