# ViTaS on insertion: PPO from a camera and two pads, with two losses that fuse them.
defaults:
  - task: insertion
  - encoder: vitas        # or unified, m3l, vtt, poe, concat
  - cnn: small            # or table4, stem
  - losses: ${encoder}    # or contrastive, cvae, time_contrastive, none
  - _self_

sensors: null   # such as [image]; by default all

stages:
  ppo:
    fit:
      model:
        class_path: modules.rl.PPO
        init_args:
          task: ${task}
          encoder: ${encoder}
          auxiliary: ${oc.dict.values:losses}
          sensors: ${sensors}
          frames: 2
          repeat: 10   # an action every 60 ms; env_steps counts the task's own, of 6 ms
          env_steps: 1_000_000
          rollout: 32
          episode_steps: 150   # half of a test episode, so that it meets more holes
          epochs: 12
          batch_size: 512
          clip: 0.3
          noise: 0.35
          final_noise: 0.04
          gamma: 0.9
          gae_lambda: 0.8
          reward_clip: 3
          lr: 1e-3
          schedule: linear
  policy:
    freeze: {source: "${stage:ppo}", part: policy}
  evaluate:
    evaluate: {policy: "${stage:policy}", task: "${task}", episodes: 200}

scales:
  smoke:
    task.init_args.max_steps: 6
    ppo.fit.model.init_args.episode_steps: null
    ppo.fit.model.init_args.repeat: 2
    ppo.fit.model.init_args.num_envs: 2
    ppo.fit.model.init_args.rollout: 8
    ppo.fit.model.init_args.batch_size: 8
    ppo.fit.model.init_args.epochs: 1
    ppo.fit.model.init_args.env_steps: 32
    evaluate.evaluate.episodes: 2
    evaluate.evaluate.num_envs: 2
  paper:
    cnn: table4
    ppo.fit.model.init_args.frames: 4
    ppo.fit.model.init_args.repeat: 1
    ppo.fit.model.init_args.noise: 1
    ppo.fit.model.init_args.final_noise: null
    ppo.fit.model.init_args.episode_steps: null
    ppo.fit.model.init_args.clip: 0.2
    ppo.fit.model.init_args.gamma: 0.99
    ppo.fit.model.init_args.gae_lambda: 0.95
    ppo.fit.model.init_args.reward_clip: 10
    ppo.fit.model.init_args.env_steps: 3_000_000
    ppo.fit.model.init_args.rollout: 128
    ppo.fit.model.init_args.epochs: 10
    ppo.fit.model.init_args.batch_size: 512
    ppo.fit.model.init_args.lr: 1e-4
    ppo.fit.model.init_args.schedule: constant
