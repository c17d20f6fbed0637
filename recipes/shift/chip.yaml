defaults: [plug, _self_]
stiffer: {stiffness: [2000, 3000]}
square: {shape: square}
