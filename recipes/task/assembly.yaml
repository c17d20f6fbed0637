class_path: vtdata.sim.Assembly
init_args: {compliant: true, height_error: 0.0, side_error: 0.0}
