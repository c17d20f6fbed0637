class_path: vtdata.sim.Door
init_args: {pixel_noise: 0.0}
