actor: {class_path: modules.nn.Pooling}
critic: {class_path: modules.nn.Pooling}
