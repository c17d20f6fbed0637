# Diffusion Policy on resipolicy_plug's demonstrations and budget. It takes task=chip and the others.
defaults:
  - task: plug
  - demos: ${task}
  - encoder: stems
  - denoising: small
  - shift: none
  - _self_

data: ${stage:collect}
sensors: [scene, wrist, gel_left, gel_right, fingertip, proprio]   # no touch: [scene,wrist,proprio]
horizon: 4

stages:
  collect:
    collect: {task: "${task}", policy: expert, episodes: "${demos.episodes}"}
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
    evaluate.evaluate.episodes: 2
    evaluate.evaluate.num_envs: 2
  paper:
    denoising: paper
    horizon: 16
    encoder.init_args.width: 128
