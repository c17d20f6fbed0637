# Each layer's channels, kernel, stride and padding. Sized for a CPU.
image: [[32, 4, 4, 0], [32, 3, 2, 1], [32, 3, 2, 1]]
touch: [[16, 4, 4, 0], [32, 3, 2, 1]]
