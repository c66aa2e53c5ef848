"""The form that starts a host rollout."""

import re
from typing import Any

from django import forms

from dashboard.forms.controls import require_unit, unix_lines
from placement.spec.documents import parse_value
from placement.spec.errors import Invalid
from placement.spec.patching import HostRolloutRequest


def _text(label: str, placeholder: str, help_text: str = "") -> forms.CharField:
    widget = forms.TextInput({"placeholder": placeholder, "autocapitalize": "off"})
    return forms.CharField(label=label, required=False, help_text=help_text, widget=widget)


class HostRolloutForm(forms.Form):
    """Its fields are those of `HostRolloutRequest`, which checks them."""

    selector = _text("Hosts with these labels", "tier=web")
    hosts = _text("And these hosts", "web-01, web-02")
    all = forms.BooleanField(label="Every host", required=False)
    command = forms.CharField(
        required=False,
        help_text="Run by /bin/sh, as the agent's user, once the host's instances are gone.",
        widget=forms.Textarea({"rows": 2, "placeholder": "apt-get -y upgrade"}),
    )
    reboot = forms.BooleanField(label="Reboot afterwards", required=False)
    upgrade_agent = forms.BooleanField(
        label="Instead, upgrade the agents. Their instances keep running", required=False
    )
    max_hosts = _text("Hosts at once", "25%", "The budgets may allow fewer.")
    canary = _text("First host", "Berth chooses")
    waves = _text("Waves", "10%", "How many hosts are done when each ends, such as 10%, 50%.")
    by = _text("One value at a time of the label", "zone")
    step_timeout = _text("Timeout of each step", "30m")
    override_freeze = _text("Reason to pass a freeze", "")

    request: HostRolloutRequest

    def clean_step_timeout(self) -> str:
        try:
            require_unit(text := self.cleaned_data["step_timeout"])
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None
        return text

    def clean(self) -> dict[str, Any]:
        given = {name: value for name, value in self.cleaned_data.items() if value}
        for name in given.keys() & {"hosts", "waves"}:
            given[name] = re.findall(r"[^\s,]+", given[name])
        if "command" in given:  # a browser ends lines with CR LF, and a shell takes CR for text
            given["command"] = unix_lines(given["command"])
        try:
            self.request = parse_value(HostRolloutRequest, given)
        except Invalid as error:
            self.refuse(error)
        return self.cleaned_data

    def refuse(self, error: Invalid) -> None:
        for problem in error.problems:
            name = re.split(r"\W", problem.field)[0]
            self.add_error(name if name in self.fields else None, problem.message)
