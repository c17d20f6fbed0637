# ViTaS on insertion: PPO from a camera and two pads, with two losses that fuse them.
defaults:
  - task: insertion
  - encoder: vitas        # or unified, m3l, vtt, poe, concat
  - cnn: small            # or table4, stem
  - tuning: insertion     # PPO's other settings; or hand, arm, paper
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
    tuning: paper
