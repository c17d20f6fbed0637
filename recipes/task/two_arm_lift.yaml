class_path: vtdata.sim.TwoArmLift
init_args: {pixel_noise: 0.0}
