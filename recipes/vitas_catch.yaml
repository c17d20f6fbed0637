# ViTaS on catching a thrown object. The stages and scales are those of vitas_insertion.
defaults: [vitas_insertion, override task: catch, override tuning: hand, _self_]
