from django.contrib.auth.views import LogoutView
from django.urls import URLPattern, path, register_converter
from django.urls.converters import StringConverter

from dashboard.forms.signin import SignIn
from dashboard.pages import (
    activity,
    app_releases,
    batches,
    capacity,
    documents,
    fleet,
    host_actions,
    host_rollouts,
    instances,
    jobs,
    joining,
    kept_data,
    overview,
    own_access,
    promotion,
    proxies,
    restored,
    rollouts,
    search,
    service_actions,
    services,
    sso,
    webhooks,
)
from dashboard.pages.attention.listing import acknowledge


class NameConverter(StringConverter):
    regex = r"[^/\x00]+"  # PostgreSQL cannot compare text that holds a NUL


register_converter(NameConverter, "name")
SERVICE = "services/<name:project>/<name:name>/"
JOB = "jobs/<name:project>/<name:name>/"
HOST = "fleet/hosts/<name:name>/"


def _pages(kind: str, folder: str, key: str = "<project>/<name>") -> list[URLPattern]:
    name, known = documents.ROUTES[kind][0], {"kind": kind}
    return [
        path(f"{folder}/new/", documents.new, known, name=f"{name}-new"),
        path(f"{folder}/{key}/edit/", documents.edit, known, name=f"{name}-edit"),
        path(f"{folder}/{key}/delete/", documents.delete, known, name=f"{name}-delete"),
    ]


urlpatterns = [
    *_pages("Service", "services"),
    path("services/<project>/<name>/deploy/", documents.deploy, name="service-deploy"),
    path("policies/", documents.policies, name="policies"),
    *_pages("PlacementPolicy", "policies/placement"),
    *_pages("RolloutPolicy", "policies/rollout"),
    *_pages("Budget", "policies/budgets"),
    path("secrets/", documents.secrets, name="secrets"),
    *_pages("Secret", "secrets"),
    path("freezes/", documents.freezes, name="freezes"),
    *_pages("Freeze", "freezes", "<name>"),
    path("import/", batches.import_, name="import"),
    path("apply/", batches.apply_yaml, name="yaml-apply"),
    path("hosts.csv", batches.hosts_csv, name="hosts-csv"),
    path("login/", SignIn.as_view(), name="login"),
    path("login/sso/", sso.begin, name="sso"),
    path("login/sso/callback/", sso.callback, name="sso-callback"),
    path("login/cli/<digest>/", own_access.approve_login),
    path("account/", own_access.account, name="account"),
    path("account/sessions/<id>/end/", own_access.end_session, name="end-session"),
    path("account/tokens/<int:id>/revoke/", own_access.revoke_token, name="revoke-own-token"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("password/", own_access.ChangePassword.as_view(), name="password"),
    path("", overview.overview, name="overview"),
    path("acknowledge/", acknowledge, name="acknowledge"),
    path("search/", search.search, name="search"),
    path("webhooks/<name:name>/", webhooks.deliveries, name="deliveries"),
    path("webhooks/<name:name>/test/", webhooks.send_test, name="test-webhook"),
    path("restored/", restored.differences, name="restored"),
    path("restored/resume/", restored.resume, name="resume-scheduling"),
    path("services/", services.services, name="services"),
    path(SERVICE, services.service, name="service"),
    path(f"{SERVICE}revisions/", services.revisions, name="revisions"),
    path(f"{SERVICE}placement/", services.placement, name="placement"),
    path(f"{SERVICE}failures/", services.failures, name="failures"),
    path(f"{SERVICE}data/", kept_data.of_service, name="service-data"),
    path(f"{SERVICE}instances/<name:instance>/", instances.instance, name="instance"),
    path(
        f"{SERVICE}instances/<name:instance>/restart/", instances.restart, name="restart-instance"
    ),
    path(f"{SERVICE}logs/", instances.service_logs, name="logs"),
    path(f"{SERVICE}scale/", service_actions.scale, name="scale"),
    path(f"{SERVICE}rebalance/", service_actions.rebalance, name="rebalance"),
    *(
        path(
            f"{SERVICE}{action}/",
            service_actions.steer_after_preview
            if action in service_actions.PREVIEWED
            else service_actions.steer,
            {"action": action},
            name=action,
        )
        for action in service_actions.STEERING
    ),
    *_pages("Job", "jobs"),
    path("jobs/", jobs.jobs, name="jobs"),
    path(JOB, jobs.job, name="job"),
    path(f"{JOB}run/", jobs.start, name="job-run"),
    path(f"{JOB}pause/", jobs.pause, {"paused": True}, name="job-pause"),
    path(f"{JOB}resume/", jobs.pause, {"paused": False}, name="job-resume"),
    path(f"{SERVICE}run/", jobs.command_form, name="service-run"),
    path(f"{SERVICE}run/start/", jobs.start_command, name="service-start-run"),
    path("runs/<int:id>/", jobs.run, name="run"),
    path("runs/<int:id>/cancel/", jobs.cancel, name="run-cancel"),
    path("rollouts/", rollouts.rollouts, name="rollouts"),
    path("rollouts/<int:id>/", rollouts.rollout, name="rollout"),
    path("apps/<name:project>/<name:app>/promote/", promotion.promote, name="promote-app"),
    path("releases/<int:id>/", app_releases.release, name="release"),
    path("releases/<int:id>/approve/", app_releases.approve, name="release-approve"),
    *(
        path(
            f"releases/<int:id>/{verb}/",
            app_releases.roll_back,
            {"action": verb},
            f"release-{verb}",
        )
        for verb in ("abort", "undo")
    ),
    path("fleet/", fleet.fleet, name="fleet"),
    path("fleet/what-if/", fleet.what_if, name="what-if"),
    path("fleet/capacity/", capacity.capacity, name="capacity"),
    path("fleet/resilience/", capacity.resilience, name="resilience"),
    path("fleet/resilience/summary/", capacity.resilience_summary, name="resilience-summary"),
    path("fleet/data/", kept_data.all_data, name="all-data"),
    path("fleet/data/<int:id>/", kept_data.data, name="data"),
    path("fleet/data/<int:id>/delete/", kept_data.delete, name="data-delete"),
    *(
        path(f"fleet/data/<int:id>/{action}/", kept_data.move, {"action": action}, name=action)
        for action in ("move", "finish-move", "cancel-move")
    ),
    path("fleet/patching/", host_rollouts.listing, name="host-rollouts"),
    path("fleet/patching/new/", host_rollouts.new, name="new-host-rollout"),
    path("fleet/patching/<int:id>/", host_rollouts.rollout, name="host-rollout"),
    *(
        path(
            f"fleet/patching/<int:id>/{action}/",
            host_rollouts.steer,
            {"action": action},
            f"host-rollout-{action}",
        )
        for action in host_rollouts.CONTROLS
    ),
    path("fleet/proxies/", proxies.proxies, name="proxies"),
    path("fleet/proxies/<int:id>/forget/", proxies.forget, name="forget-proxy"),
    path("fleet/add/", joining.add_host, name="add-host"),
    path("fleet/add/<int:id>/", joining.joined, name="joined"),
    path(HOST, fleet.host, name="host"),
    path(f"{HOST}drain/", host_actions.drain, name="drain"),
    *(
        path(f"{HOST}{action}/", host_actions.set_host_state, {"action": action}, name=action)
        for action in ("cordon", "maintain", "activate")
    ),
    path(f"{HOST}stop-strays/", host_actions.stop_strays, name="stop-strays"),
    path(f"{HOST}forget-agent/", host_actions.dismiss, name="forget-agent"),
    path(f"{HOST}declare-lost/", host_actions.declare_lost, name="declare-lost"),
    path("fleet/declare-lost/", host_actions.declare_lost, name="declare-all-lost"),
    path(f"{HOST}approve/", host_actions.answer_labels, {"approve": True}, name="approve"),
    path(f"{HOST}reject/", host_actions.answer_labels, {"approve": False}, name="reject"),
    path(f"{HOST}hand-over/", host_actions.answer_machine, {"accept": True}, name="hand-over"),
    path(f"{HOST}refuse/", host_actions.answer_machine, {"accept": False}, name="refuse"),
    path("activity/", activity.activity, name="activity"),
    path("activity/<int:id>/", activity.change, name="change"),
]
