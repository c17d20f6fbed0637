# ViTaS on spinning a block in a four-finger hand, with the settings of vitas_block.
defaults: [vitas_block, override task: spin, _self_]
