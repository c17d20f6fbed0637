# MSDP-P on pushing a cube. The stages and scales are msdp_peg's, but for these settings.
defaults: [msdp_peg, override task: push, _self_]

stages:
  pretrain:
    fit:
      trainer: {max_steps: 5_000}
  sac:
    fit:
      model:
        init_args: {env_steps: 60_000, gamma: 0.92, target_entropy: -1.0, actor_lr: 1e-3}
