"""What a stage asks of a person's decisions. The answers are worked out in `hardset.review`."""

from collections.abc import Collection

from hardset.data.problem import Problem, Row


class Review:
    """This base class stands for no decisions at all.

    A stage that is given amendments has an `Amender` in its place.
    """

    ids: Collection[str] = ()
    """The ids of the rows that there is a decision on."""
    has_new_decisions = False
    """True if there are decisions that the stage before did not apply."""

    def read(self, row: Row) -> Row:
        """Return a row that the stage has read or made, with any decision on it or on its parent applied."""
        return row

    def written(self, row: Row) -> Row:
        """Return a row as it is to be written. A decision may overrule what the stage found."""
        return row

    def settles(self, problem: Problem, finding: str) -> bool:
        """Say whether a person has kept the row in spite of this finding, such as `contaminated`."""
        return False

    def takes_its_copies_along(self, problem: Problem) -> bool:
        """Say whether a person dropped the problem itself, so that no duplicate of it may take its place."""
        return False
