class_path: modules.nn.UnifiedEncoder
init_args: {width: 96, layers: "${cnn.image}"}
