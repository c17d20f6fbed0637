defaults: [plug, _self_]
glass: {material: glass}
rubber: {material: rubber}
