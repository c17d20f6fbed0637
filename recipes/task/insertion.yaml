class_path: vtdata.sim.Insertion
init_args: {noise: 0.0}
