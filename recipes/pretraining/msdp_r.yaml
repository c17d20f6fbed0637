defaults: [msdp, _self_]
init_args: {target: current}
