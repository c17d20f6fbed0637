# M²-ResiPolicy on wiping a board. The stages and scales are resipolicy_plug's.
defaults: [resipolicy_plug, override task: wipe, _self_]
