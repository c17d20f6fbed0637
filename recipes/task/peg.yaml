class_path: vtdata.sim.Peg
init_args: {clearance: 0.002, pixel_noise: 0.03}
