class_path: modules.nn.UnifiedEncoder
init_args: {width: 128, layers: "${cnn.image}"}
