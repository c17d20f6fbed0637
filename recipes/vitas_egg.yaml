# ViTaS on turning an egg in the Shadow hand. The stages and scales are those of vitas_insertion.
defaults: [vitas_insertion, override task: egg, override tuning: hand, _self_]
