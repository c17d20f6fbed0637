# ViTaS on robosuite's TwoArmLift. The stages and scales are those of vitas_insertion.
defaults: [vitas_insertion, override task: two_arm_lift, override tuning: arm, _self_]
