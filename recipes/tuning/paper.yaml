# @package stages.ppo.fit.model.init_args
# ViTaS's Table 3 and its official code. The rest is plain PPO.
frames: 4
env_steps: 3_000_000
rollout: 128
epochs: 10
batch_size: 512
lr: 1e-4
