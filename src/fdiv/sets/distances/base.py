"""What the distances share."""

from fdiv.samples.method import SetMethod
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence


class Distance(SetMethod):
    """A method that measures a symmetric distance of its own, and so goes only with the default divergence."""

    def _check(self, divergence: Divergence) -> None:
        if divergence != catalogue.get("jeffreys"):
            raise ValueError(
                f"The {self.name} method is a distance of its own, and cannot estimate {divergence.name}. "
                "Leave the divergence at its default, or use method='nn-risk'."
            )
