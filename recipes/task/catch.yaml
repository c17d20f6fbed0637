class_path: vtdata.sim.Catch
init_args: {tracking_error: 0.02, true_state: false}
