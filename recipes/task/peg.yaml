class_path: vtdata.sim.Peg
init_args: {clearance: 0.002, friction: 0.3, pixel_noise: 0.03}
