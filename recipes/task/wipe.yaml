class_path: vtdata.sim.Wipe
init_args: {compliant: true, material: whiteboard, height_error: 0.0, side_error: 0.0}
