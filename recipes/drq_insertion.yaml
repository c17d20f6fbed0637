# DrQ-v2 on insertion, with the CNNs of vitas_insertion.
defaults:
  - task: insertion
  - encoder: vitas   # or unified
  - cnn: small       # or table4, stem
  - _self_

sensors: null   # [image] is DrQ-v2 without touch; by default all
repeat: 10      # an action every 60 ms; env_steps counts the task's own, of 6 ms

stages:
  drq:
    fit:
      model:
        class_path: modules.rl.DrQ
        init_args:
          task: ${task}
          encoder: ${encoder}
          sensors: ${sensors}
          frames: 2
          repeat: ${repeat}
          env_steps: 1_000_000
          warmup: 20_000
          updates_per_action: 0.125
          capacity: 50_000
          hidden: [256, 256]
          noise: 0.5
          final_noise: 0.05
          noise_steps: 500_000
          gamma: 0.9
          lr: 3e-4
  policy:
    freeze: {source: "${stage:drq}", part: policy}
  evaluate:
    evaluate: {policy: "${stage:policy}", task: "${task}", episodes: 200}

scales:
  smoke:
    task.init_args.max_steps: 6
    repeat: 2
    drq.fit.model.init_args.num_envs: 2
    drq.fit.model.init_args.env_steps: 48
    drq.fit.model.init_args.warmup: 16
    drq.fit.model.init_args.batch_size: 8
    evaluate.evaluate.episodes: 2
    evaluate.evaluate.num_envs: 2
  paper:
    cnn: table4
    repeat: 1
    drq.fit.model.init_args.frames: 3
    drq.fit.model.init_args.env_steps: 3_000_000
    drq.fit.model.init_args.warmup: 4_000
    drq.fit.model.init_args.updates_per_action: 0.5
    drq.fit.model.init_args.capacity: 1_000_000
    drq.fit.model.init_args.hidden: [1024, 1024]
    drq.fit.model.init_args.noise: 1
    drq.fit.model.init_args.final_noise: 0.1
    drq.fit.model.init_args.gamma: 0.99
    drq.fit.model.init_args.lr: 1e-4
