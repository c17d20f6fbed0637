# ViTaS on turning a block in the Shadow hand. It is vitas_insertion, but for these settings.
defaults: [vitas_insertion, override task: block, _self_]

stages:
  ppo:
    fit:
      model:
        init_args:
          repeat: 1
          episode_steps: null
          env_steps: 500_000
          rollout: 64
          epochs: 4
          noise: 0.5
          final_noise: 0.2
          gamma: 0.95
          gae_lambda: 0.9
          lr: 5e-4
