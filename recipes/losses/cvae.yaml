# @package _global_
losses:
  cvae:
    class_path: modules.vitas.CVAE
    init_args:
      weight: 5
      latent: 16
      condition: 128
      layers: [[8, 4, 4, 0], [16, 4, 4, 0]]
      channels: [32, 16, 8]
      samples: 32

scales:
  paper:
    losses.cvae.init_args: {weight: 1, latent: 256, layers: "${cnn.image}"}
