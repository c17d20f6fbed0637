defaults: [rigid, _self_]
higher: {height_error: 0.008}
sideways: {side_error: 0.01}
