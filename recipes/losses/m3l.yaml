# @package _global_
losses:
  mae:
    class_path: modules.vitas.MaskedAutoencoding
    # The errors are of readings scaled to 0 to 1. At weight 1 a short run barely trains on them.
    init_args: {weight: 10, mask_ratio: 0.85, depth: 1, touch_weight: 10, samples: 32}

scales:
  paper:
    encoder.init_args:
      width: 256
      depth: 4
      readout: 1
      heads: 4
      image_patch: 8
      touch_patch: 4
      image_layers: [[32, 4, 2, 1], [64, 4, 2, 1], [128, 4, 2, 1]]
      touch_layers: [[32, 4, 2, 1], [64, 4, 2, 1], [128, 3, 1, 1]]
    losses.mae.init_args: {weight: 1, mask_ratio: 0.95, depth: 3, touch_weight: 10}
    ppo.fit.model.init_args.bridge: modules.nn.Pooling
    ppo.fit.model.init_args.rollout: 1024   # 32,768 steps in all
