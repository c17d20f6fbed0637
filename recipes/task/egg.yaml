class_path: vtdata.sim.Egg
init_args: {goal: fixed, true_state: false}
