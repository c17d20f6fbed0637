# ViTaS on turning a pen in the Shadow hand, with the settings of vitas_block.
defaults: [vitas_block, override task: pen, _self_]
