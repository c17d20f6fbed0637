class_path: vtdata.sim.PushT
init_args: {max_steps: 300}
