class_path: vtdata.sim.Block
init_args: {goal: fixed, true_state: false}
