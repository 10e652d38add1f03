"""Ways to build a multiclass classifier from binary ones.

Each meta-estimator takes one of our estimators first, as in ``DecisionDAG(SVC(C=8))``. A rule or
a builder is a small function, passed as an argument by itself or by its name.
"""

from svmref.multiclass.codes import OutputCodes
from svmref.multiclass.dag import DecisionDAG
from svmref.multiclass.one_vs_one import Ballot, OneVsOne
from svmref.multiclass.one_vs_rest import OneVsRest
from svmref.multiclass.paths import Node
from svmref.multiclass.planes import FarthestPlane, NearestPlane
from svmref.multiclass.platt import PlattScaling
from svmref.multiclass.probabilities import Probabilities, couple
from svmref.multiclass.pruning import PrunedOneVsOne
from svmref.multiclass.rounding import RoundedRegression
from svmref.multiclass.similarity import SimilarityKNN
from svmref.multiclass.space import Space
from svmref.multiclass.spheres import ClassSpheres
from svmref.multiclass.task import Task
from svmref.multiclass.tree import ClassTree

__all__ = [
    "Ballot",
    "ClassSpheres",
    "ClassTree",
    "DecisionDAG",
    "FarthestPlane",
    "NearestPlane",
    "Node",
    "OneVsOne",
    "OneVsRest",
    "OutputCodes",
    "PlattScaling",
    "Probabilities",
    "PrunedOneVsOne",
    "RoundedRegression",
    "SimilarityKNN",
    "Space",
    "Task",
    "couple",
]
