class_path: vtdata.sim.Chip
init_args:
  {compliant: true, stiffness: [700, 1500], shape: oval, height_error: 0.0, side_error: 0.0}
