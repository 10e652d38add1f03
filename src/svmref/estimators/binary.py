"""The base of the classifiers that have no multiclass form of their own."""

from typing import Any

from svmref.errors import InputError
from svmref.estimators.base import SVMClassifier, Training


class BinaryClassifier(SVMClassifier):
    """A classifier that refuses more than two classes."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _remedy(self) -> str:
        return f"Use svmref.multiclass.OneVsOne({type(self).__name__}())."

    def _binary_training(self, X: Any, y: Any) -> Training:
        data = self._training(X, y)
        if len(self.classes_) > 2:
            raise InputError(
                f"Only binary classification is supported, and y has {len(self.classes_)} classes. "
                + self._remedy()
            )
        return data
