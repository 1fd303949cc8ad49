from commonscale.core.options import Options
from commonscale.io.read import read
from commonscale.methods import Scored
from commonscale.result import Result


def score(source, **options):
    o = Options(**options)
    r = read(source, o)
    return Result(r, [Scored.of(g, o) for g in r.groups])
