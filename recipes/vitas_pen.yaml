# ViTaS on turning a pen in the Shadow hand. The stages and scales are those of vitas_insertion.
defaults: [vitas_insertion, override task: pen, override tuning: hand, _self_]
