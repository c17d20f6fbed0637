# ViTaS on spinning a block in a four-finger hand. The stages and scales are those of vitas_insertion.
defaults: [vitas_insertion, override task: spin, override tuning: hand, _self_]
