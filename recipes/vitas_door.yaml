# ViTaS on robosuite's Door. The stages and scales are those of vitas_insertion.
defaults: [vitas_insertion, override task: door, override tuning: arm, _self_]

stages:
  ppo:
    fit:
      model:
        init_args: {env_steps: 60_000}
