# The fit that M²-ResiPolicy's master and its baselines share, sized for one core.
data:
  dataset: ${data}
  batch_size: 64
  window: {horizon: {action: "${horizon}"}}
  transitions: false
model:
  class_path: modules.imitation.DiffusionLearner
  init_args:
    sensors: ${sensors}
    encoder: ${encoder}
    actions:
      class_path: modules.resipolicy.FineActions
      init_args: {relative: [x, y, z, rx, ry, rz, grip]}
    diffusion:
      class_path: modules.imitation.Diffusion
      init_args: {channels: [64], prediction: sample, sample_steps: 4}
    execute: 2
    lr: 2e-3
    schedule: cosine
trainer: {max_steps: "${demos.updates}", check_val_every_n_epoch: 5}
