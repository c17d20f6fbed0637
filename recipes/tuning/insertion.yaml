# @package stages.ppo.fit.model.init_args
# PPO's settings for learning insertion in minutes on a CPU. docs/vitas.md gives the reasons.
frames: 2
repeat: 10           # an action every 60 ms; env_steps counts the task's own, of 6 ms
env_steps: 990_000   # under a million with the survey that sets the normaliser
episode_steps: 150   # half of a test episode, so that it meets more holes
rollout: 32
epochs: 6
batch_size: 256
hidden: [128, 128]
clip: 0.25
noise: 0.45
final_noise: 0.06
gamma: 0.8
gae_lambda: 0.3
max_reward: 0        # success is prize enough, as it ends the costs
robust: true
critic_rewards: 2
value_weight: 3
rank_weight: 20
optimizer: soap
lr: 1e-3
schedule: linear
