actor: {class_path: modules.nn.Concatenation}
critic: {class_path: modules.nn.Concatenation}
