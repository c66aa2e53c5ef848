from django.db import models

from placement.models.services import Service


class Autoscaler(models.Model):
    """The last measurement for a service's scaling target, and when the next is due."""

    service = models.OneToOneField(Service, models.CASCADE)
    due_at = models.FloatField(default=0)
    asked = models.BooleanField(default=False)  # a task was sent, and has stored no result yet
    measured_at = models.FloatField(null=True)
    figures = models.JSONField(null=True)  # null if the last measurement gave no data
    message = models.TextField(blank=True)
    no_data_since = models.FloatField(null=True)  # there has been no data since then

    # engine.autoscaling.tracking.History explains these.
    last_count = models.PositiveIntegerField(default=0)
    most_measured = models.PositiveIntegerField(default=0)
    low_since = models.FloatField(null=True)
    low_peak = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return self.message
