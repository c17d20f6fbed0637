class_path: vtdata.sim.Plug
init_args: {compliant: true, height_error: 0.0, side_error: 0.0}
