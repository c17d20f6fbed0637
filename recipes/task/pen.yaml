class_path: vtdata.sim.Pen
init_args: {goal: fixed, true_state: false}
