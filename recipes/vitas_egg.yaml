# ViTaS on turning an egg in the Shadow hand, with the settings of vitas_block.
defaults: [vitas_block, override task: egg, _self_]
