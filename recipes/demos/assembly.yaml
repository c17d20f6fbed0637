episodes: 300
updates: 6_000
