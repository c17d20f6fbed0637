class_path: modules.msdp.MultisensoryEncoder
init_args: {width: 128, depth: 2, heads: 4, convolve_gels: true}
