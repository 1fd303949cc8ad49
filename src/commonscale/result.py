from functools import cached_property
from commonscale.analysis.tables import items_table


class Result:
    def __init__(self, reading, scored):
        self._reading, self._scored = reading, scored
        self.notes = reading.notes

    @cached_property
    def items(self):
        return self._reading.export(items_table(self._scored[0]))
