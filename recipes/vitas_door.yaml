# ViTaS on robosuite's Door. It is vitas_insertion, but for these settings.
defaults: [vitas_insertion, override task: door, _self_]

stages:
  ppo:
    fit:
      model:
        init_args:
          repeat: 2
          episode_steps: null
          env_steps: 200_000
          num_envs: 16
          rollout: 64
          epochs: 8
          batch_size: 256
          noise: 0.7
          final_noise: 0.3
          gamma: 0.95
          gae_lambda: 0.9
          lr: 5e-4
  evaluate:
    evaluate: {episodes: 100, num_envs: 10}
