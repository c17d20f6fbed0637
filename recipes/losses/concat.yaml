# @package _global_
losses:
  alignment:
    class_path: modules.vitas.Alignment
    init_args: {weight: 0.3}

# At this width the CNNs are ViTaS's. The losses recombine each sensor's features, while the policy
# reads the fused latent alone.
encoder: {init_args: {width: 96, hidden: 96, sensor_tokens: true}}
stages: {ppo: {fit: {model: {init_args: {bridge: modules.nn.FusedToken}}}}}
