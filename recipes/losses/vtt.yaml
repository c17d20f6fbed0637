# @package _global_
losses:
  vae:
    class_path: modules.vitas.ImageRewardVAE
    init_args: {weight: 1, latent: 32, hidden: 128, channels: [32, 16, 8], samples: 32}
  alignment:
    class_path: modules.vitas.Alignment
    init_args: {weight: 0.1, hidden: [], samples: 64}
  contact:
    class_path: modules.vitas.Contact
    init_args: {weight: 0.1, hidden: []}

stages: {ppo: {fit: {model: {init_args: {bridge: modules.nn.Compression}}}}}

scales:
  paper:
    encoder.init_args:
      {width: 384, depth: 6, heads: 8, mlp_ratio: 4, image_patch: 8, touch_patch: 8, cls_token: true}
    losses.vae.init_args: {weight: 1, latent: 288}
    losses.alignment.init_args.samples: null
