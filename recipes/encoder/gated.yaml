class_path: modules.resipolicy.GatedEncoder
init_args:
  width: 32
  contact: fingertip
  threshold: 0.1   # τ in newtons; null leaves the gate open
