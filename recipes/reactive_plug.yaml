# Reactive Diffusion Policy on resipolicy_plug's demonstrations and budget. It takes task=chip too.
defaults:
  - task: plug
  - demos: ${task}
  - fast: touch   # or force
  - encoder: stems
  - denoising: small
  - shift: none
  - _self_

data: ${stage:collect}
sensors: ${fast.sensors}
horizon: 8
denoising:
  model:
    class_path: modules.imitation.ReactiveLearner
    init_args: {tokenizer: "${stage:tokenizer}"}

stages:
  collect:
    collect: {task: "${task}", policy: expert, episodes: "${demos.episodes}"}
  autoencoder:
    fit:
      data:
        dataset: ${data}
        streams: ${fast.streams}
        window: {horizon: "${fast.horizon}"}
        transitions: false
      model:
        class_path: modules.imitation.TokenizerLearner
        init_args:
          actions: ${denoising.model.init_args.actions}
          latent: 8
          lr: 1e-2
          schedule: cosine
      trainer: {max_steps: 3_000, check_val_every_n_epoch: 5}
  tokenizer:
    freeze: {source: "${stage:autoencoder}", part: encoder}
  diffusion:
    fit: ${denoising}
  policy:
    freeze: {source: "${stage:diffusion}", part: policy}
  evaluate:
    evaluate: {policy: "${stage:policy}", task: "${task}", episodes: 100, shift: "${shift}"}

scales:
  smoke:
    demos.episodes: 2
    demos.updates: 4
    task.init_args.max_steps: 8
    autoencoder.fit.trainer.max_steps: 4
    evaluate.evaluate.episodes: 2
    evaluate.evaluate.num_envs: 2
  paper:
    denoising: paper
    horizon: 32
    fast.wrenches: 192
    encoder.init_args.width: 128
    autoencoder.fit.model.init_args.latent: 4
    autoencoder.fit.model.init_args.lr: 1e-3
    autoencoder.fit.trainer.max_steps: 50_000
