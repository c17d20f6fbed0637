# MSDP's own: the critic attends to the tokens, and the actor pools them.
actor: {class_path: modules.nn.Pooling}
critic: {class_path: modules.nn.CrossAttention}
