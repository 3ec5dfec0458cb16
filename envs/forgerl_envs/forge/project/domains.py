"""The vocabularies that features are dressed in."""

from typing import NamedTuple


class Domain(NamedTuple):
    """Plurals name tables and routes; `label`, `amount` and `group` name fields."""

    name: str
    item: str
    items: str
    label: str
    amount: str
    group: str
    groups: tuple[str, ...]
    part: str
    person: str

    @property
    def held_out(self) -> bool:
        return self.name in HELD_OUT


HELD_OUT = frozenset({"observatory", "shipyard", "vineyard", "costume store", "seed bank"})

_TABLE = """
lending library  | book books           | title pages genre        | fiction history science travel  | chapter reader
bike shop        | bike bikes           | model price style        | road gravel cargo folding       | repair rider
plant nursery    | plant plants         | name height habit        | shrub climber fern bulb         | cutting grower
art gallery      | painting paintings   | title valuation medium   | oil acrylic ink pastel          | sketch curator
tool library     | tool tools           | name deposit trade       | joinery plumbing garden masonry | attachment borrower
cookery school   | recipe recipes       | title calories course    | starter main dessert snack      | step cook
record shop      | album albums         | title price genre        | jazz folk soul techno           | track collector
hotel            | room rooms           | name rate layout         | single double suite loft        | fixture guest
animal shelter   | pet pets             | name weight species      | cat dog rabbit parrot           | treatment carer
cinema           | film films           | title minutes genre      | drama comedy thriller western   | screening viewer
evening college  | course courses       | title fee subject        | language music craft computing  | lesson student
hiking club      | trail trails         | name ascent terrain      | forest ridge coast moor         | waypoint walker
parcel depot     | parcel parcels       | reference grams service  | standard express freight return | scan courier
games cafe       | game games           | title minutes mechanic   | dice cards tiles bluffing       | expansion player
tea merchant     | blend blends         | name price leaf          | green black white oolong        | ingredient taster
museum           | exhibit exhibits     | title age era            | bronze roman medieval modern    | caption visitor
van rental       | van vans             | nickname payload fuel    | diesel petrol electric hybrid   | inspection driver
print studio     | poster posters       | headline price finish    | matte gloss satin linen         | proof designer
research lab     | sample samples       | code volume material     | soil water tissue air           | measurement analyst
conference       | talk talks           | title seats strand       | keynote workshop panel demo     | slide delegate
observatory      | telescope telescopes | name aperture optics     | lens mirror radio solar         | eyepiece observer
shipyard         | boat boats           | name tonnage hull        | steel timber alloy composite    | refit skipper
vineyard         | wine wines           | name price grape         | merlot riesling syrah malbec    | barrel buyer
costume store    | costume costumes     | name deposit period      | tudor baroque regency deco      | alteration actor
seed bank        | variety varieties    | name viability crop      | wheat barley lentil millet      | packet botanist
"""  # noqa: E501


def _read(row: str) -> Domain:
    name, *cells = row.split("|")
    (item, items), (label, amount, group), groups, (part, person) = map(str.split, cells)
    return Domain(name.strip(), item, items, label, amount, group, tuple(groups), part, person)


DOMAINS = tuple(map(_read, _TABLE.strip().splitlines()))
