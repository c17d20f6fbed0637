class_path: vtdata.sim.Spin
init_args: {true_state: false}
