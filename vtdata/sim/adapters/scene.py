"""Cuts from a robosuite scene what only OpenGL needs, and leaves its physics alone."""

from copy import deepcopy
from functools import cache
from typing import Any
from xml.etree.ElementTree import Element, tostring

import mujoco
import numpy as np
from PIL import Image

VISUAL = 1  # robosuite's group for geoms that have neither contacts nor mass
SPECK = 1e-6


def lighten(scene: Element) -> None:
    """Turn materials into plain colours, and visual meshes into specks of their colour.

    The specks keep the names that robosuite looks up.
    """
    for size in scene.findall("size"):  # robosuite's limits reserve over a gigabyte
        size.attrib = {k: v for k, v in size.items() if k not in ("nconmax", "njmax")}
        size.set("memory", "64M")
    [assets] = scene.findall("asset")
    textures = {t.get("name"): _texture_colour(t) for t in assets.findall("texture")}
    materials = {
        m.get("name"): _numbers(m.get("rgba", "1 1 1 1")) * textures.get(m.get("texture"), 1)
        for m in assets.findall("material")
    }
    for element in scene.iter():
        if (material := element.attrib.pop("material", None)) and element.tag == "geom":
            element.set("rgba", " ".join(map(str, materials[material])))
    for geom in scene.iter("geom"):
        inert = [geom.get(key) for key in ("group", "contype", "conaffinity")]
        if geom.get("type") == "mesh" and inert == [str(VISUAL), "0", "0"]:
            del geom.attrib["mesh"]
            geom.attrib.update(type="sphere", size=str(SPECK))
    used = {geom.get("mesh") for geom in scene.iter("geom")}
    assets[:] = [
        asset
        for asset in assets
        if asset.tag not in ("texture", "material")
        and (asset.tag != "mesh" or asset.get("name") in used | {None})
    ]


def compile_lightened(part: Any) -> mujoco.MjModel:
    """The model of a part of a scene, such as a robot."""
    lighten(scene := deepcopy(part.root))
    return mujoco.MjModel.from_xml_string(tostring(scene, encoding="unicode"))


def _texture_colour(texture: Element) -> np.ndarray:
    file = texture.get("file")
    return np.append(_mean_colour(file) if file else _numbers(texture.get("rgb1", ".8 .8 .8")), 1)


@cache
def _mean_colour(file: str) -> np.ndarray:
    with Image.open(file) as image:
        return np.array(image.convert("RGB").resize((1, 1), Image.Resampling.BOX)).ravel() / 255


def _numbers(text: str) -> np.ndarray:
    return np.array(text.split(), float)
