# @package trainer
logger:
  class_path: lightning.pytorch.loggers.WandbLogger
  init_args: {project: visuotactile}
