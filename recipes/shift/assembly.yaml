defaults: [plug, _self_]
