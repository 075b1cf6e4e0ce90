"""The problems that an import is for: those of `problems`, or else the input's own."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from hardset.curate.read.arrow_files import hub_provenance
from hardset.curate.read.tables import Table
from hardset.curate.settings import Reading
from hardset.curate.source import Source
from hardset.curate.stage import AnyStage
from hardset.data.digest import digest
from hardset.data.manifest import Input
from hardset.errors import HardsetError
from hardset.ingest.dump import Dump
from hardset.ingest.settings import IngestSettings

_OF_ANY_INPUT = ("task", "keep_instructions", "trust_input")


class ImportedSource(Source):
    """This is the source of the problems that an import is for.

    The settings on how to read are for the input. The problems that it is joined to are read by the defaults.
    """

    def __init__(self, name: str, settings: IngestSettings, stages: Mapping[str, AnyStage]) -> None:
        self.dump, self._import = Dump(name, settings, stages), settings
        if settings.problems:
            defaults = {key: value for key, value in Reading() if key not in _OF_ANY_INPUT}
            super().__init__(settings.problems, settings.model_copy(update=defaults), stages=stages)
            return
        try:
            super().__init__(name, settings, stages=stages)
        except HardsetError as error:
            if "has no column of" not in str(error):
                raise
            raise HardsetError(f"{error}. If the problems are in another file, give that as --problems") from None

    @cached_property
    def input(self) -> Input:
        """Describe what the problems are from."""
        if self._import.problems:
            return super().input
        taken = {} if self._layouts[0].native else self._layouts[0].columns
        their_names = {ours: theirs for theirs, ours in self.dump.layouts[0].renamed.items()}
        columns = {part: their_names.get(column, column) for part, column in taken.items()}
        return self.imported.model_copy(update={"columns": columns})

    @cached_property
    def imported(self) -> Input:
        """Describe the files that are ingested."""
        dump = self.dump
        provenance = {} if dump.files else hub_provenance(dump.name, self._import)
        return Input(
            name=dump.name,
            sources=[layout.table.name for layout in dump.layouts],
            fingerprint=digest([[table.fingerprint(), table.rows] for table in dump.tables])[:32],
            columns={},
            left_out=dump.left_out,
            **provenance,
        )

    def described(self) -> list[str]:
        first = self.dump.layouts[0]
        own = ", ".join(f"{part} from '{column}'" for part, column in first.described().items())
        lines = super().described()
        if not self._import.problems:
            for theirs, ours in first.renamed.items():
                lines = [line.replace(f"from '{ours}'", f"from '{theirs}'") for line in lines]
            unused = {*first.left_out, *self.dump.problems.varying} - set(first.described().values())
            if left_out := sorted(unused & first.table.types.keys()):
                lines.append(
                    f"{first.table.name}: left out {', '.join(left_out)}, which are of rollouts and not of problems"
                )
        return [f"{first.table.name}: {own}", *lines]

    def _open(self, name: str, settings: Reading, is_benchmark: bool) -> list[Table]:
        if self._import.problems:
            return super()._open(name, settings, is_benchmark)
        self.files, self.manifest = self.dump.files, self.dump.manifest
        return self.dump.problems.tables() if self.dump.layouts[0].has_rows_to_merge else self.dump.tables

    @property
    def numbers(self) -> Sequence[int]:
        """Return each row's number in the dump's `asked`. This holds only if the problems are the input's own."""
        return self.dump.problems.numbers if self.dump.layouts[0].has_rows_to_merge else range(len(self.dump.asked))
