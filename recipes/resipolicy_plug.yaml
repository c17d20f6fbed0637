# M²-ResiPolicy on inserting a plug.
defaults:
  - task: plug
  - demos: ${task}     # how many demonstrations and updates the task gets
  - encoder: gated
  - denoising: small   # the master's fit
  - shift: none        # or rigid; or the task's name, for rigid and its perturbations
  - _self_

data: ${stage:collect}   # or the folder of your own demonstrations
sensors: [scene, wrist, gel_left, gel_right, fingertip, proprio]
horizon: 4
scored: policy   # or master, to go without the corrector

stages:
  collect:
    collect: {task: "${task}", policy: expert, episodes: "${demos.episodes}"}
  mgp:
    fit: ${denoising}
  master:
    freeze: {source: "${stage:mgp}", part: policy}
  mrc:
    fit:
      model:
        class_path: modules.resipolicy.ResidualLearner
        init_args:
          master: ${stage:master}
          dataset: ${data}
          sensor: wrench
          lr: 3e-3
          schedule: cosine
      trainer: {max_steps: 600, check_val_every_n_epoch: 5}
  policy:
    freeze: {source: "${stage:mrc}", part: policy}
  evaluate:
    evaluate: {policy: "${stage:${scored}}", task: "${task}", episodes: 100, shift: "${shift}"}

scales:
  smoke:
    demos.episodes: 2
    demos.updates: 4
    task.init_args.max_steps: 8
    mrc.fit.trainer.max_steps: 4
    evaluate.evaluate.episodes: 2
    evaluate.evaluate.num_envs: 2
  paper:
    denoising: paper
    horizon: 16
    encoder.init_args.width: 128
    mrc.fit.model.init_args.corrector:
      class_path: modules.resipolicy.Corrector
      init_args: {sees_master: false}
    mrc.fit.trainer.max_steps: 10_000
