class_path: modules.resipolicy.StemEncoder
init_args: {width: 32}
