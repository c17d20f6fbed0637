# Diffusion Policy's published settings, on which the paper builds.
defaults: [small, _self_]

data:
  window: {history: {scene: 2, wrist: 2, proprio: 2}}
model:
  init_args:
    actions:
      init_args: {relative: []}
    diffusion:
      init_args:
        channels: [512, 1024, 2048]
        kernel: 5
        embedding: 128
        prediction: epsilon
        sample_steps: 16
    context: 512
    execute: 8
    lr: 1e-4
    warmup: 500
trainer: {max_steps: 100_000}
