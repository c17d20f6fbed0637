# The gels' pictures, one for each action of a chunk.
sensors: [scene, wrist, gel_left, gel_right, fingertip, proprio]
horizon: {action: "${horizon}", gel_left: "${horizon}", gel_right: "${horizon}"}
streams: [gel_left, gel_right, proprio, action]
