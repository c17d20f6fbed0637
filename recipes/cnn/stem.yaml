# M3L's stem, which ViTaS's official code uses. Each ends in 8×8×256.
image: [[32, 4, 2, 1], [64, 4, 2, 1], [128, 4, 2, 1], [256, 1, 1, 0]]
touch: [[32, 4, 2, 1], [64, 4, 2, 1], [128, 3, 1, 1], [256, 1, 1, 0]]
