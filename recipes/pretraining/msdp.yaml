# @package _global_
pretraining:
  class_path: modules.msdp.MaskedPretraining
  init_args:
    encoder: ${encoder}
    sensors: ${sensors}
    target: next
    mask_ratio: 0.6
    weights: {image: 1, proprio: 0.3, wrench: 0.1}
    lr: 3e-3
    schedule: cosine

scales:
  paper: {pretraining.init_args.mask_ratio: 0.7}
