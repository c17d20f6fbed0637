# @package _global_
losses:
  contrastive:
    class_path: modules.vitas.SoftFusionContrastive
    init_args: {weight: 0.2, k: 5, temperature: 0.1, switch_every: 100, projection: 128}

scales:
  paper:
    losses.contrastive.init_args.weight: 0.1
    losses.contrastive.init_args.projection: 1024
