"""Converting C and γ between the conventions that sources use."""

from collections.abc import Callable

from svmref import checks
from svmref.errors import InputError

#: Our C from a source's parameter t, on n rows of k classes. Each is t·c or c/t for a constant c.
PENALTIES: dict[str, Callable[[float, int, int], float]] = {
    "svmref": lambda t, n, k: t,
    "mean_loss": lambda t, n, k: t / n,
    "lambda": lambda t, n, k: 1 / (2 * n * t),
    "half_lambda": lambda t, n, k: 1 / (n * t),
    "beta": lambda t, n, k: 1 / t,
    "unhalved_squares": lambda t, n, k: 2 * t,
    "margin_two": lambda t, n, k: t / 2,
    "half_difference": lambda t, n, k: t / 4,
    "unit_margin_llw": lambda t, n, k: t / (k - 1),
}
#: The RBF kernel's γ is c·t^p for a source's parameter t.
WIDTHS = {"gamma": (1.0, 1), "two_sigma_squared": (0.5, -2), "sigma_squared": (1.0, -2)}


def convert_C(
    value: float, source: str, target: str = "svmref", *, n: int | None = None, k: int | None = None
) -> float:
    r"""Convert a penalty, so that both problems give the same classifier.

    ======================  ====================================================  ===============
    Convention              Objective or loss, with parameter :math:`t`           Our :math:`C`
    ======================  ====================================================  ===============
    ``"svmref"``            :math:`\frac12\|w\|^2 + t\sum\xi`, as LIBSVM          :math:`t`
    ``"mean_loss"``         :math:`\frac12\|w\|^2 + \frac tn\sum\xi`              :math:`t/n`
    ``"lambda"``            :math:`t\|w\|^2 + \frac1n\sum\xi`                     :math:`1/(2nt)`
    ``"half_lambda"``       :math:`\frac t2\|w\|^2 + \frac1n\sum\xi`              :math:`1/(nt)`
    ``"beta"``              :math:`\frac t2\|w\|^2 + \sum\xi`                     :math:`1/t`
    ``"unhalved_squares"``  :math:`\frac12\|w\|^2 + t\sum\xi^2`, as LIBLINEAR     :math:`2t`
    ``"margin_two"``        Weston-Watkins, :math:`t(2 - f_y + f_c)_+`            :math:`t/2`
    ``"half_difference"``   Weston-Watkins, :math:`t(1 - (f_y - f_c)/2)_+`        :math:`t/4`
    ``"unit_margin_llw"``   Lee-Lin-Wahba, :math:`t(1 + f_c)_+`                   :math:`t/(k-1)`
    ======================  ====================================================  ===============

    ``n`` counts rows and ``k`` classes. In the last three conventions :math:`f` is 2, 2 and
    :math:`k - 1` times ours.

    >>> convert_C(0.01, "lambda", n=100)
    0.5
    """
    value = checks.positive(value, "value")
    ours, theirs = (
        PENALTIES[checks.choice(c, "A convention", PENALTIES)] for c in (source, target)
    )
    for rule in (ours, theirs):
        if n is None and rule(1, 1, 2) != rule(1, 2, 2):
            raise InputError("This convention depends on the number of rows. Pass n.")
        if k is None and rule(1, 1, 2) != rule(1, 1, 3):
            raise InputError("This convention depends on the number of classes. Pass k.")
    n = 1 if n is None else checks.integer(n, "n")
    k = 2 if k is None else checks.integer(k, "k", least=2)
    C, unit = ours(value, n, k), theirs(1, n, k)
    return C / unit if theirs(2, n, k) > unit else unit / C


def convert_gamma(value: float, source: str, target: str = "gamma") -> float:
    r"""Convert the width of the RBF kernel, where :math:`r = \|x - z\|`.

    =======================  =============================  =================
    Convention               Kernel, with parameter t       Our γ
    =======================  =============================  =================
    ``"gamma"``              :math:`\exp(-t r^2)`           :math:`t`
    ``"two_sigma_squared"``  :math:`\exp(-r^2 / 2t^2)`      :math:`1/(2t^2)`
    ``"sigma_squared"``      :math:`\exp(-r^2 / t^2)`       :math:`1/t^2`
    =======================  =============================  =================

    >>> convert_gamma(2, "two_sigma_squared")
    0.125
    """
    (c, p), (d, q) = (
        WIDTHS[checks.choice(name, "A convention", WIDTHS)] for name in (source, target)
    )
    return float((c * checks.positive(value, "value") ** p / d) ** (1 / q))
