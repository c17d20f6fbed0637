# M²-ResiPolicy on moving a fragile chip. The stages and scales are resipolicy_plug's.
defaults: [resipolicy_plug, override task: chip, _self_]
