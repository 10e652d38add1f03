"""Draw the README's picture: python docs/images/overview.py"""

from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.datasets import make_blobs, make_moons

from svmref import RBF, solve
from svmref.formulations import SoftMargin
from svmref.textbook import maximal_violating, platt, plots, second_order, smo_steps

X, y = make_blobs(36, centers=[[0, 0], [3.2, 1.2]], cluster_std=1.1, random_state=4)
linear = SoftMargin(X, 2 * y - 1, C=0.3)
X, y = make_moons(60, noise=0.2, random_state=0)
curved = SoftMargin(X, 2 * y - 1, C=3, kernel=RBF(gamma=1))
rules = {"Platt": platt, "maximal violating": maximal_violating, "second order": second_order}

figure, axes = plt.subplots(
    1, 3, figsize=(13, 4.1), width_ratios=[1, 1.22, 0.95], layout="constrained"
)
plots.boundary(solve(linear), axes[0]).set_title("A soft margin")
plots.boundary(solve(curved), axes[1]).set_title("With the RBF kernel")
runs = {name: smo_steps(curved, rule) for name, rule in rules.items()}
plots.gaps(runs, axes[2]).set_title("SMO closes its duality gap")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=110, metadata={"Software": None})
