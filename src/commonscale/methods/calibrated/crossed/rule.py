"""What a rating counts as, once the crossed effects are fitted."""

from dataclasses import dataclass

from commonscale.core.arrays import Codes, Floats
from commonscale.core.fit import Adjusted, Converted
from commonscale.core.shard import Shard
from commonscale.methods.calibrated.crossed.effects import Leniency, OutputReference
from commonscale.methods.calibrated.item_sums import limited
from commonscale.methods.calibrated.normalisation import Normalisation


@dataclass(frozen=True)
class AllowForContexts:
    """The fitted `Rule`."""

    normalisation: Normalisation
    reference: OutputReference
    level: float
    """The leniency of the average rater, whose scale the scores are on."""
    limits: Floats
    """For each output, the limits beyond which a rating has little further effect."""
    ease: Floats
    """For each output, the effect of its context."""
    kept: Floats
    """For each output, the share of their weight that its ratings keep, since their errors go together."""

    def __call__(self, shard: Shard) -> Converted:
        normalised = self.normalisation(shard.by_output)
        leniency = Leniency.of(normalised, self.reference).mean - self.level
        return Converted(normalised.value, normalised.trust / self.reference.variances.noise, leniency)

    def adjusted(self, output: Codes, converted: Floats) -> Adjusted:
        return Adjusted(limited(converted, self.limits[output]) - self.ease[output], self.kept[output])
