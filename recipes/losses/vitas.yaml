defaults: [contrastive, cvae]
