# Diffusion Policy on Push-T's keypoints, from its authors' 206 human demonstrations.
defaults: [task: pusht, _self_]

data: ???   # the replay buffer pusht_cchi_v7_replay.zarr, or a folder that holds it

stages:
  demos:
    import:
      format: zarr
      source: ${data}
      rate: 10
      streams: {keypoints: keypoint, proprio: "state[0:2]"}
      select: action
      ranges: {"*": [0, 512]}   # from pixels to the task's -1 and 1
      meanings: {action: {space: cartesian, mode: absolute}}
  diffusion:
    fit:
      data:
        dataset: ${stage:demos}
        window: {history: {keypoints: 2, proprio: 2}, horizon: {action: 16}}
        transitions: false
        batch_size: 256
      model:
        class_path: modules.imitation.DiffusionLearner
        init_args:
          encoder: {class_path: modules.imitation.KeypointEncoder}
          actions: {class_path: modules.imitation.KeypointActions}
          diffusion:
            class_path: modules.imitation.Diffusion
            init_args: {channels: [32, 64], kernel: 3, prediction: v_prediction, sample_steps: 10}
          context: 128
          execute: 8
          noise: {proprio: 0.005}
          lr: 3e-3
          schedule: cosine
      trainer: {max_steps: 2_500, check_val_every_n_epoch: 5}
  policy:
    freeze: {source: "${stage:diffusion}", part: policy}
  evaluate:
    evaluate: {policy: "${stage:policy}", task: "${task}", episodes: 50}

scales:
  smoke:
    diffusion.fit.trainer.max_steps: 3
    task.init_args.max_steps: 10
    evaluate.evaluate.episodes: 2
    evaluate.evaluate.num_envs: 2
  paper:   # absolute actions from standardised keypoints, and 100 steps from noise
    diffusion.fit.model.init_args.encoder.class_path: modules.nn.CNNEncoder
    diffusion.fit.model.init_args.actions.class_path: modules.imitation.Actions
    diffusion.fit.model.init_args.diffusion.init_args:
      {channels: [256, 512, 1024], kernel: 5, embedding: 256, groups: 8, prediction: epsilon, sample_steps: 100}
    diffusion.fit.model.init_args.execute: 8
    diffusion.fit.model.init_args.noise: null
    diffusion.fit.model.init_args.lr: 1e-4
    diffusion.fit.model.init_args.warmup: 500
    diffusion.fit.trainer.max_steps: 200_000
