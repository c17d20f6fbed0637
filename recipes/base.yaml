# What every recipe starts from.
defaults:
  - _self_
  - logger: local

out: null       # the run's folder; by default runs/<recipe>
store: null     # a folder in which several runs share their results
seed: 0
scale: default
trainer: {}     # Lightning Trainer settings for every fit, such as devices or precision
