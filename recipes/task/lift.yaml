class_path: vtdata.sim.Lift
init_args: {shape: cube, pixel_noise: 0.0}
