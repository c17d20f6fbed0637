# MSDP-P on peg insertion. `pretrain.fit.model.init_args.target=current` gives MSDP-R.
defaults: [base, task: peg, encoder: msdp, _self_]

stages:
  collect:
    collect: {task: "${task}", policy: random, steps: 30_000}
  pretrain:
    fit:
      data: {dataset: "${stage:collect}", batch_size: 32}
      model:
        class_path: modules.msdp.MaskedPretraining
        init_args:
          encoder: ${encoder}
          target: next
          mask_ratio: 0.6
          weights: {image: 1, proprio: 0.3, wrench: 0.1}
          lr: 3e-3
          schedule: cosine
      trainer: {max_steps: 6_000}
  encoder:
    freeze: {source: "${stage:pretrain}", part: encoder}
  sac:
    fit:
      model:
        class_path: modules.rl.SAC
        init_args:
          task: ${task}
          encoder: ${stage:encoder}
          prior_data: ${stage:collect}
          env_steps: 148_000
          episode_steps: 30   # shorter than in the test, so that it meets more holes
          gamma: 0.8
          target_entropy: -1.5
  policy:
    freeze: {source: "${stage:sac}", part: policy}
  evaluate:
    evaluate: {policy: "${stage:policy}", task: "${task}", episodes: 200, swap: [image]}

scales:
  smoke:
    collect.collect.steps: 400
    pretrain.fit.trainer.max_steps: 10
    sac.fit.model.init_args.env_steps: 320
    evaluate.evaluate.episodes: 4
    evaluate.evaluate.num_envs: 4
  paper:
    pretrain.fit.data.batch_size: 64
    pretrain.fit.trainer.max_steps: 30_000
    pretrain.fit.model.init_args.mask_ratio: 0.7
    pretrain.fit.model.init_args.lr: 3e-4
    pretrain.fit.model.init_args.schedule: constant
    sac.fit.model.init_args.env_steps: 500_000
    sac.fit.model.init_args.updates_per_step: 1
