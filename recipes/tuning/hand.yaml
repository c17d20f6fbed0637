# @package stages.ppo.fit.model.init_args
defaults: [insertion@_here_, _self_]

repeat: 1
env_steps: 200_000
episode_steps: null
rollout: 64
epochs: 4
noise: 0.5
final_noise: 0.2
gamma: 0.9
gae_lambda: 0.8
max_reward: 3   # in place of the 100 that the Shadow hand's goals pay
rank_weight: 10
