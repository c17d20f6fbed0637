# ViTaS on robosuite's Lift. The stages and scales are those of vitas_insertion.
defaults: [vitas_insertion, override task: lift, override tuning: arm, _self_]
