# PPO on a hand task's true state, which shows what the task allows. It has no camera and no touch.
defaults:
  - task: block   # or pen, egg, spin, catch
  - _self_

task:
  init_args: {true_state: true}

stages:
  ppo:
    fit:
      model:
        class_path: modules.rl.PPO
        init_args:
          task: ${task}
          env_steps: 300_000
          rollout: 64
          epochs: 4
          batch_size: 512
          clip: 0.3
          noise: 0.5
          final_noise: 0.2
          gamma: 0.95
          gae_lambda: 0.9
          max_reward: 3   # in place of the 100 that the Shadow hand's goals pay
          optimizer: soap
          lr: 1e-3
          schedule: linear
  policy:
    freeze: {source: "${stage:ppo}", part: policy}
  evaluate:
    evaluate: {policy: "${stage:policy}", task: "${task}", episodes: 200}

scales:
  smoke:
    task.init_args.max_steps: 6
    ppo.fit.model.init_args.num_envs: 2
    ppo.fit.model.init_args.rollout: 8
    ppo.fit.model.init_args.batch_size: 8
    ppo.fit.model.init_args.env_steps: 32
    evaluate.evaluate.episodes: 2
    evaluate.evaluate.num_envs: 2
  paper:
    ppo.fit.model.init_args.env_steps: 3_000_000
