"""The declaration of `grade`."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from hardset.curate.settings import GradeSettings
from hardset.curate.stage import RowSample, Stage, tallied
from hardset.data.figures import StageFigures, Tallies

if TYPE_CHECKING:
    import pyarrow as pa

    from hardset.data.manifest import Manifest


class GradeFigures(StageFigures):
    verdicts: Tallies


class Grade(Stage[GradeSettings, GradeFigures]):
    name = "grade"
    description = "Add a verdict to each row's response."
    function = "hardset.curate.grade:grade"
    settings = GradeSettings
    figures = GradeFigures
    main_settings = ("response_column", "grader", "strict")
    needs = ("answer",)
    stops_on_a_misread = False
    is_in_recipes = False
    row_samples = (RowSample("Verdicts", column="verdict", most=4),)

    def added_columns(self) -> Sequence["pa.Field"]:
        import pyarrow as pa

        return pa.field("reward", pa.float64()), pa.field("verdict_detail", pa.string())

    def summary(self, manifest: "Manifest", figures: GradeFigures) -> Iterable[str]:
        return tallied("verdicts", figures.verdicts)


GRADE = Grade()
