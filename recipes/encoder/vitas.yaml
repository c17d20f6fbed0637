class_path: modules.nn.CNNEncoder
init_args: {width: 96, image_layers: "${cnn.image}", touch_layers: "${cnn.touch}"}
