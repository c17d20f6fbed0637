# @package _global_
losses:
  alignment:
    class_path: modules.vitas.Alignment
    init_args: {weight: 0.3}

# The losses recombine each sensor's features; the policy reads the fused latent alone.
encoder: {init_args: {sensor_tokens: true}}
stages: {ppo: {fit: {model: {init_args: {bridge: modules.nn.FusedToken}}}}}
