class_path: modules.nn.ConcatEncoder
init_args: {width: 256}
