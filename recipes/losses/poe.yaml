# @package _global_
defaults: [concat, _self_]

losses:
  contact:
    class_path: modules.vitas.Contact
    init_args: {weight: 0.3}
  kl:
    class_path: modules.vitas.Divergence
    init_args: {weight: 1e-4}
