# M²-ResiPolicy on stacking a block. The stages and scales are resipolicy_plug's.
defaults: [resipolicy_plug, override task: assembly, _self_]
