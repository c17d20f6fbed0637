# The same network as MSDP-P. Only its pretraining differs.
defaults: [msdp]
