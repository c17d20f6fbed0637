# Its paper scale is in losses/m3l.yaml.
class_path: modules.nn.PatchEncoder
init_args:
  width: 64
  depth: 1
  readout: 1
  heads: 2
  image_patch: 16
  touch_patch: 16
  image_layers: [[32, 4, 4, 0], [32, 3, 2, 1]]
  touch_layers: [[16, 4, 4, 0], [32, 3, 2, 1]]
