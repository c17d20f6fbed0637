# MSDP-P's encoder, pretrained on your own dataset with whatever streams it has.
defaults: [encoder: msdp, _self_]

data: ???       # a dataset's folder or hf:// address
sensors: null   # such as [gel, wrench]; by default all

stages:
  pretrain:
    fit:
      data:
        dataset: ${data}
        batch_size: 64
        validation: 0.2
        max_rate: 20   # as in the paper's tasks; a faster step would be trivial to predict
        image_size: 64
        skip_nan: true
      model:
        class_path: modules.msdp.MaskedPretraining
        init_args:
          encoder: ${encoder}
          sensors: ${sensors}
          mask_ratio: 0.6
          unmasked: 0.5
          residual: true
          lr: 1e-3
          schedule: cosine
      trainer: {max_steps: 1_000}   # for a minute of recordings; raise it for more, or for cameras
  encoder:
    freeze: {source: "${stage:pretrain}", part: encoder}
  evaluate:
    forecast: {source: "${stage:pretrain}"}

scales:
  smoke:
    pretrain.fit.trainer.max_steps: 10
  paper:
    pretrain.fit.trainer.max_steps: 30_000
    pretrain.fit.model.init_args.mask_ratio: 0.7
    pretrain.fit.model.init_args.unmasked: 0
    pretrain.fit.model.init_args.residual: false
    pretrain.fit.model.init_args.lr: 3e-4
    pretrain.fit.model.init_args.schedule: constant
