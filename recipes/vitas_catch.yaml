# ViTaS on catching a thrown object, with the settings of vitas_block.
defaults: [vitas_block, override task: catch, _self_]
