class_path: vtdata.sim.Drawer
init_args: {friction: [2.0, 10.0], mass: 1.0, pixel_noise: 0.0}
