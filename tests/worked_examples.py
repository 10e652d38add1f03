"""Small problems whose solutions are known in closed form."""

import numpy as np

from svmref import Polynomial
from svmref.formulations import HardMargin, SoftMargin, Twin, WestonWatkins

THREE = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
FIVE = [[1, 2], [2, 3], [3, 3], [2, 1], [3, 2]], [1, 1, 1, -1, -1]
XOR = [[-1, -1], [-1, 1], [1, -1], [1, 1]], [-1, 1, 1, -1]
SQUARE = [[1, 1], [1, -1], [-1, 1], [-1, -1]], [1, 1, -1, -1]
QUADRATIC = Polynomial(degree=2)

three_points = HardMargin(*THREE)
five_points = HardMargin(*FIVE)
xor = HardMargin(*XOR, kernel=QUADRATIC)
no_free_vector = SoftMargin(*THREE, C=0.125)
parabola = SoftMargin([[1], [2], [4], [5], [6]], [1, 1, -1, -1, 1], C=100, kernel=QUADRATIC)
many_duals = HardMargin(*SQUARE)
twin = Twin([[0], [1], [3], [4]], [1, 1, -1, -1], delta=0)
three_classes = WestonWatkins(np.eye(3), [0, 1, 2], bias="none")
