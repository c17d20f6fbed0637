"""Control laws on plain arrays, for simulated and real robots alike."""
