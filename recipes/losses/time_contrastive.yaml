defaults: [contrastive, cvae, _self_]

contrastive: {class_path: modules.vitas.TimeContrastive}
