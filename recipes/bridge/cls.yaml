# @package _global_
bridge:
  actor: {class_path: modules.nn.ClsToken}
  critic: {class_path: modules.nn.ClsToken}
encoder:
  init_args: {cls_token: true}
