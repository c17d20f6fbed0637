# MSDP-P on peg insertion.
defaults:
  - task: peg
  - encoder: msdp             # or msdp_r, concat, poe
  - pretraining: ${encoder}   # each encoder's own objective
  - bridge: attention         # or cls, pool, cat
  - _self_

sensors: null          # such as [image, wrench]; by default all
policy_sensors: null   # those of them to act on; by default all

stages:
  collect:
    collect: {task: "${task}", policy: random, steps: 30_000}
  pretrain:
    fit:
      data: {dataset: "${stage:collect}", batch_size: 32}
      model: ${pretraining}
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
          sensors: ${policy_sensors}
          actor_bridge: ${bridge.actor}
          critic_bridge: ${bridge.critic}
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
    pretraining.init_args.lr: 3e-4
    pretraining.init_args.schedule: constant
    sac.fit.model.init_args.env_steps: 500_000
    sac.fit.model.init_args.updates_per_step: 1
