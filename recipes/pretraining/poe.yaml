class_path: modules.reconstruction.Reconstruction
init_args:
  encoder: ${encoder}
  sensors: ${sensors}
  weights: {image: 1, proprio: 0.03, wrench: 0.01}
  lr: 3e-3
  schedule: cosine
  kl: 1e-5
