# @package stages.ppo.fit.model.init_args
defaults: [insertion@_here_, _self_]

repeat: 3
env_steps: 150_000
episode_steps: 100
num_envs: 16
noise: 0.7
final_noise: 0.3
gamma: 0.9
gae_lambda: 0.8
max_reward: null
rank_weight: 10
