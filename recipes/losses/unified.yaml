# One encoder has no two embeddings to contrast.
defaults: [cvae]
