"""Promoting an app from one project to another."""

from pydantic import Field
from rest_framework.decorators import action

from dashboard.api import shapes
from dashboard.api.base import Routes, route
from dashboard.api.batches import answer_for
from dashboard.api.inputs import WithPlan
from placement.engine.planning.answers import Plan
from placement.operations.promotion import Promotion
from placement.spec.fields import Name, Value


class Projects(Value):
    source: Name = Field(description="The project in which the build has succeeded.")
    target: Name = Field(description="The project that is to run it.")


class Promoting(WithPlan, Projects):
    pass


class Apps(Routes):
    """The services that share an `app`."""

    @action(["post"], detail=True)
    @route()
    def promote(self, name: str, given: Promoting) -> shapes.Applied:
        """Give the target the artifacts and images that last succeeded in the source."""
        promotion = Promotion(self.actor, name, given.source, given.target)
        return answer_for(self.actor, promotion.apply(given.confirm))

    @action(["get"], detail=True)
    @route()
    def promotion(self, name: str, given: Projects) -> Plan:
        """Forecast what promoting would do."""
        return Promotion(self.actor, name, given.source, given.target).preview()
