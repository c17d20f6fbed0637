# ViTaS on robosuite's TwoArmLift, with the settings of vitas_door.
defaults: [vitas_door, override task: two_arm_lift, _self_]
