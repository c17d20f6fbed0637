# ViTaS on turning a block in the Shadow hand. The stages and scales are those of vitas_insertion.
defaults: [vitas_insertion, override task: block, override tuning: hand, _self_]
