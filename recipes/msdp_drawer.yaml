# MSDP-P on closing a drawer gently. The stages and scales are msdp_peg's, but for these settings.
defaults: [msdp_peg, override task: drawer, _self_]

stages:
  pretrain:
    fit:
      trainer: {max_steps: 4_000}
  sac:
    fit:
      model:
        init_args: {env_steps: 40_000, episode_steps: 40, gamma: 0.9}
