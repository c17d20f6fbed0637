class_path: vtdata.sim.Push
init_args: {mass: [0.2, 1.0], imbalance: 0.0125, friction: 0.5, pixel_noise: 0.0}
