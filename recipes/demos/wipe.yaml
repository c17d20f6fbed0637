episodes: 1_000
updates: 7_000
