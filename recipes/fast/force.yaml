# The wrist's wrench, which has six readings for each action of a chunk.
sensors: [scene, wrist, wrench, proprio]
horizon: {action: "${horizon}", wrench: "${fast.wrenches}"}
streams: [wrench, proprio, action]
wrenches: 48   # six times the horizon
