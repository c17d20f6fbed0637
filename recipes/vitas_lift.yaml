# ViTaS on robosuite's Lift, with the settings of vitas_door.
defaults: [vitas_door, override task: lift, _self_]
