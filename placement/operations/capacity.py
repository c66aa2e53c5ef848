"""Which hosts to add or give back.

The advice depends on what every project has pending and on its placement rules, which the host
list does not show. So pages and the API give it only to viewers of the whole installation.
"""

from placement.access.actors import Actor
from placement.engine.state.fleet import Fleet
from placement.models import Role
from placement.store.cache import fleet_now


def fleet_for_advice(*, actor: Actor) -> Fleet:
    actor.require(Role.VIEWER)
    return fleet_now()
