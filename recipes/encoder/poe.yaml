class_path: modules.nn.ProductOfExpertsEncoder
init_args:
  width: 256
  # The recipe's CNNs, if it has the group `cnn`.
  image_layers: ${oc.select:cnn.image,null}
  touch_layers: ${oc.select:cnn.touch,null}
