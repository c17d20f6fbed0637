class_path: modules.nn.CNNEncoder
init_args: {width: 128, image_layers: "${cnn.image}", touch_layers: "${cnn.touch}"}
