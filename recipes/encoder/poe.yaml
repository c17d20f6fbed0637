class_path: modules.nn.ProductOfExpertsEncoder
init_args: {width: 256}
