"""Who may do what. Requests aim at the project `falcon`; `otter` is another one."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from io import BytesIO

from placement import models
from placement.access.actors import BERTH
from placement.engine.state.values import Key
from placement.operations import jobs, moves, rollouts
from placement.operations.documents import apply
from placement.spec.token_text import login_code
from placement.store import uploads
from placement.store.buffers import buffers
from placement.store.writing import writing

ROLES = ("viewer", "operator", "admin")


def at_least(role, *places):
    return {f"{each} {place}" for each in ROLES[ROLES.index(role) :] for place in places}


ADMIN = at_least("admin", "everywhere")
OVERSEERS = at_least("viewer", "everywhere")
OUR_VIEWERS, OUR_OPERATORS, OUR_ADMINS = (at_least(r, "everywhere", "of falcon") for r in ROLES)
MEMBERS, OPERATORS, ADMINS = (at_least(r, "everywhere", "of falcon", "of otter") for r in ROLES)
USERS = MEMBERS | {"no role"}
JOIN, AGENT = {"join token"}, {"agent"}
ANYONE = USERS | JOIN | AGENT | {"nobody"}


@dataclass
class Form:
    """What an administrator's browser sends, after filling these in and any preview."""

    typed: dict = field(default_factory=dict)


@dataclass
class Rule:
    who: set
    method: str
    path: str
    body: object = None
    writes: bool = False
    given: Callable = lambda: None
    rolls_back: bool = False  # a preview that runs the real operation in a transaction


def see(who, *paths, **more):
    return [Rule(who, "GET", path, **more) for path in paths]


def ask(who, path, body=None):
    return [Rule(who, "POST", path, body)]


def visit(who, *paths):
    """Django's own views, which take any method and change nothing."""
    return [Rule(who, method, path) for path in paths for method in ("GET", "POST")]


def do(who, path, body=None, method="POST", **more):
    return [Rule(who, method, path, body, writes=True, **more)]


def form(who, path, typed=None, *, seen_by=None):
    return see(seen_by or who, path) + do(who, path, Form(typed or {}))


def paused():
    rollouts.pause(actor=BERTH, key=Key("falcon", "heron"))


def schedule_paused():
    jobs.set_paused(actor=BERTH, key=Key("falcon", "lark"), paused=True)


def aborted():
    rollouts.abort(actor=BERTH, key=Key("falcon", "heron"))


def unlisted():
    """So that a webhook's test is recorded, and calls nobody."""
    models.Origin.objects.all().delete()


def restored():
    models.Installation.objects.update(restored=True)


def silent():
    """With nothing on it, so that no action needs confirmation."""
    with writing() as write:
        for row in models.Instance.objects.filter(host__name="a"):
            write.tombstone(row.service.ref, [row.name])
            row.delete()
        models.Agent.objects.filter(host__name="a").update(reachable=False)


def asking():
    claim = {"seat": "copy", "address": "", "since": 0, "state": "waiting"}
    models.Agent.objects.update(asked_labels={"ssd": ""}, claims=[claim], seen_at=0)


def moving():
    moves.begin_move(actor=BERTH, project="falcon", instance="larkspur-1", to="c")
    models.KeptData.objects.filter(role="target").update(created=True)


def built():
    """An app that both projects have, with a newer image in otter."""
    shop = {"kind": "Service", "name": "shop", "app": "shop", "count": 0}
    images = {"falcon": "shop:1", "otter": "shop:2"}
    both = [shop | {"project": name, "run": {"image": image}} for name, image in images.items()]
    apply(actor=BERTH, documents=both)
    models.Service.objects.filter(name="shop").update(last_good=1)
    models.AppRelease.objects.filter(app="shop").delete()


def uploaded():
    """As the artifact of what the agent's host runs."""
    uploads.receive("falcon", UPLOAD["sha256"], UPLOAD["size"], BytesIO(b"{}").read)
    run = {"command": ["app"], "artifact": {"upload": "app", "sha256": UPLOAD["sha256"]}}
    with writing() as write:  # orders reuse a revision until its service's version changes
        models.Revision.objects.filter(service__name="heron").update(run=run)
        models.Service.objects.filter(name="heron").update(version=write.stamp(models.Service))


def patchable():
    with writing() as write:
        models.Agent.objects.update(features=["self_upgrade"])
        models.Host.objects.update(version=write.stamp(models.Host))


def patching():
    """A host rollout that every control can act on, except that a pause has to come first."""
    models.HostRollout.objects.update(ended_at=None, state="waiting", waiting_for="approval")


def patching_paused():
    models.HostRollout.objects.update(ended_at=None, state="paused")


def steer_hosts(prefix):
    bodies = {
        "skip": {"host": "a"},
        "override-freeze": {"reason": "why"},
        "approve": {"version": 0},
    }
    return do(ADMIN, f"{prefix}resume/", given=patching_paused) + [
        rule
        for action in ("pause", "abort", *bodies)
        for rule in do(ADMIN, f"{prefix}{action}/", bodies.get(action), given=patching)
    ]


def streaming():
    """The administrator has a stream open, which nobody else may use."""
    models.Agent.objects.update(features=["streams"])
    token = models.Token.objects.filter(role="admin", project=None).latest("id")
    stream = {"token": "5" * 32, "role": "viewer", "project": "falcon", "opened_at": 0}
    models.Stream.objects.create(owner=f"token {token.id}", **stream)
    buffers().create(stream["token"])


def task_on_a_host():
    models.Agent.objects.update(features=["streams"], reachable=True)
    models.Task.objects.update(host=models.Host.objects.get(name="a"))


def each(build, *values):
    return [rule for value in values for rule in build(*value.split())]


ANSWERS = ("approve", "reject", "hand-over", "refuse")
NEW = {"name": "new"}
EXEC = {"name": "heron", "command": ["true"]}
STREAM = f"/api/v1/streams/{'5' * 32}/"
OURS = {"name": "new", "project": "falcon"}
LATER = "2090-01-01T00:00:00Z"
NOWHERE = "http://127.0.0.1:1"  # only a worker would call it, and none runs
SERVICE = {"kind": "Service", "count": 0} | OURS
IDLE = {"run": {"command": ["true"]}}
STEERING = {"revision": 2, "step": 0, "to": 1}
APP, PROMOTERS = "/api/v1/apps/shop/", at_least("operator", "everywhere")
UPLOAD = {"project": "falcon", "sha256": hashlib.sha256(b"{}").hexdigest(), "size": 2}
PATCH = {"hosts": ["c"], "upgrade_agent": True}
RELEASING = ("approve", "abort", "undo")
CONTROLS = ("pause", "promote", "abort", "undo")


def documents(route, readers, writers, new, edit, name="spare", listed_by=MEMBERS):
    every, one = f"/api/v1/{route}/", f"/api/v1/{route}/{name}/"
    if writers is OUR_OPERATORS:
        one += "?project=falcon"
    return [
        *see(listed_by, every),
        *see(readers, one),
        *do(writers, every, new),
        *do(writers, one, edit, "PUT"),
        *do(writers, one, edit, "PATCH"),
        *do(writers, one, None, "DELETE"),
    ]


def ours(route, new, edit):
    return documents(route, OUR_VIEWERS, OUR_OPERATORS, OURS | new, edit, "lark")


def heron(action):
    return f"/api/v1/services/heron/{action}/?project=falcon"


def larkspur(action):
    return f"/api/v1/instances/larkspur-1/{action}/?project=falcon"


HOOK = {"url": NOWHERE, "format": "slack"}
API = [
    *documents("hosts", MEMBERS, ADMIN, NEW, {"labels": {"a": "b"}}),
    *documents("groups", MEMBERS, ADMIN, NEW, {"selector": "a"}),
    *documents("projects", OVERSEERS, ADMIN, NEW, {"grants": ["root"]}),
    *documents("freezes", MEMBERS, ADMIN, NEW | {"end": LATER}, {"end": LATER, "reason": "a"}),
    *documents("origins", ADMIN, ADMIN, NEW | {"url": NOWHERE}, {"url": NOWHERE}, listed_by=ADMIN),
    *documents("webhooks", ADMIN, ADMIN, NEW | HOOK, HOOK, listed_by=ADMIN),
    *ours("services", {"count": 0}, {"count": 1}),
    *ours("jobs", IDLE, IDLE | {"retries": 1}),
    *see(MEMBERS, "/api/v1/runs/"),
    *see(OUR_VIEWERS, *(f"/api/v1/runs/{{run}}/{a}" for a in ("", "tasks/", "wait/?timeout=0"))),
    *do(OUR_OPERATORS, "/api/v1/runs/", {"project": "falcon", "job": "lark"}),
    *do(OUR_OPERATORS, "/api/v1/runs/?project=falcon", {"service": "heron", "command": ["a"]}),
    *see(OUR_VIEWERS, "/api/v1/runs/{run}/follow/?timeout=0"),
    *do(OUR_VIEWERS, "/api/v1/runs/{run}/output/?task={task}", given=task_on_a_host),
    *do(OUR_OPERATORS, "/api/v1/runs/{run}/cancel/"),
    *ours("secrets", {"value": "a"}, {"value": "a"}),
    *ours("placement-policies", {}, {"selector": "a"}),
    *ours("rollout-policies", {}, {"max_surge": 2}),
    *ours("budgets", {"services": ["web"]}, {"services": ["web"], "max_unavailable": 2}),
    *see(OUR_VIEWERS, "/api/v1/projects/falcon/", "/api/v1/freezes/falcon-freeze/"),
    *each(lambda a: do(ADMIN, f"/api/v1/hosts/a/{a}/"), "cordon", "drain", "maintain"),
    *each(lambda a: do(ADMIN, f"/api/v1/hosts/a/{a}/", given=asking), *ANSWERS),
    *each(lambda a: do(ADMIN, f"/api/v1/hosts/a/{a}/", given=silent), "dismiss", "declare-lost"),
    *do(ADMIN, "/api/v1/hosts/a/stop-strays/"),
    *do(ADMIN, "/api/v1/hosts/spare/activate/"),
    *do(ADMIN, "/api/v1/host-actions/", {"action": "drain", "hosts": ["a"]}),
    *see(MEMBERS, "/api/v1/hosts/a/", "/api/v1/hosts/a/wait/", "/api/v1/hosts/b/wait/"),
    *each(lambda a: do(OUR_OPERATORS, heron(a)), *CONTROLS, "rebalance", "adjustments/up"),
    *do(OUR_OPERATORS, heron("override-freeze"), {"reason": "a"}),
    *do(OUR_OPERATORS, heron("restart"), given=aborted),
    *do(OUR_OPERATORS, heron("resume"), given=paused),
    *do(OUR_OPERATORS, heron("scale"), {"count": 5}),
    *see(OUR_VIEWERS, *map(heron, ("decisions", "failures", "rebalance", "revisions"))),
    *see(OUR_VIEWERS, heron("scale") + "&count=5"),
    *see(OUR_OPERATORS, *map(heron, ("abort", "undo")), rolls_back=True),
    *see(OUR_OPERATORS, heron("restart"), given=aborted, rolls_back=True),
    *see(
        OUR_OPERATORS,
        "/api/v1/releases/{release}/abort/",
        "/api/v1/releases/{release}/undo/",
        rolls_back=True,
    ),
    *see(OUR_VIEWERS, *map(heron, ("autoscaling", "wait", "waves", "why"))),
    *see(OUR_VIEWERS, "/api/v1/instances/heron-1/?project=falcon"),
    *see(OUR_VIEWERS, "/api/v1/instances/heron-1/logs/?project=falcon"),
    *see(OUR_VIEWERS, "/api/v1/instances/heron-1/usage/?project=falcon", heron("usage")),
    *do(OUR_OPERATORS, "/api/v1/instances/heron-1/restart/?project=falcon"),
    *do(OUR_VIEWERS, "/api/v1/streams/logs/?project=falcon", {"name": "heron"}),
    *do(OUR_OPERATORS, "/api/v1/streams/exec/?project=falcon", EXEC, given=streaming),
    *(
        Rule({"admin everywhere"}, method, path, writes=method == "DELETE", given=streaming)
        for method, path in (("GET", STREAM), ("POST", f"{STREAM}input/"), ("DELETE", STREAM))
    ),
    *do(OUR_OPERATORS, larkspur("move"), {"to": "c"}),
    Rule(OUR_VIEWERS, "GET", larkspur("move"), given=moving),
    *each(lambda a: do(OUR_OPERATORS, larkspur(a), given=moving), "finish-move", "cancel-move"),
    *see(MEMBERS, "/api/v1/data/"),
    *see(OUR_VIEWERS, "/api/v1/data/{data}/"),
    *do(OUR_OPERATORS, "/api/v1/data/{data}/?confirm={data_plan}", method="DELETE"),
    *see(OUR_VIEWERS, *(f"/api/v1/rollouts/{{rollout}}/{a}" for a in ("", "releases/", "wait/"))),
    *see(MEMBERS, "/api/v1/releases/"),
    Rule(OVERSEERS, "GET", f"{APP}promotion/?source=otter&target=falcon", given=built),
    *do(OUR_OPERATORS, "/api/v1/uploads/", UPLOAD),
    *do(OUR_OPERATORS, f"/api/v1/uploads/{UPLOAD['sha256']}/?project=falcon", {}, "PUT"),
    *do(PROMOTERS, f"{APP}promote/", {"source": "otter", "target": "falcon"}, given=built),
    *see(OUR_VIEWERS, "/api/v1/releases/{release}/", "/api/v1/releases/{release}/wait/"),
    *each(lambda a: do(OUR_OPERATORS, f"/api/v1/releases/{{release}}/{a}/"), *RELEASING),
    *see(OUR_VIEWERS, "/api/v1/events/{event}/", "/api/v1/export/?project=falcon"),
    *see(MEMBERS, "/api/v1/instances/", "/api/v1/rollouts/", "/api/v1/events/", "/metrics"),
    *see(MEMBERS, *(f"/api/v1/discovery/{tool}/" for tool in ("ansible", "prometheus", "traefik"))),
    *see(MEMBERS, "/api/v1/export/", "/api/v1/export/?instances", "/api/v1/export/?kind=Freeze"),
    *see(ADMIN, "/api/v1/host-rollouts/", "/fleet/patching/", "/fleet/patching/{host_rollout}/"),
    *see(ADMIN, *(f"/api/v1/host-rollouts/{{host_rollout}}/{a}" for a in ("", "hosts/", "wait/"))),
    *ask(ADMIN, "/api/v1/host-rollouts/preview/", PATCH),
    *do(ADMIN, "/api/v1/host-rollouts/", PATCH, given=patchable),
    *see(ADMIN, "/fleet/patching/new/"),
    *do(ADMIN, "/fleet/patching/new/", Form(PATCH | {"hosts": "c"}), given=patchable),
    *steer_hosts("/api/v1/host-rollouts/{host_rollout}/"),
    *steer_hosts("/fleet/patching/{host_rollout}/"),
    *see(ADMINS, "/api/v1/proxies/", "/fleet/proxies/"),
    *do(OUR_ADMINS, "/api/v1/proxies/{token}/", method="DELETE"),
    *do(OUR_ADMINS, "/fleet/proxies/{token}/forget/"),
    *see(ADMINS, "/api/v1/tokens/"),
    *see(OUR_ADMINS, "/api/v1/tokens/{token}/"),
    *do(OUR_ADMINS, "/api/v1/tokens/{token}/", method="DELETE"),
    *do(OUR_ADMINS, "/api/v1/tokens/", {"role": "admin", "project": "falcon"}),
    *do(ADMIN, "/api/v1/tokens/", {"role": "viewer"}),
    *do(ADMIN, "/api/v1/tokens/", {"role": "join"}),
    *see(ADMIN, "/api/v1/users/", "/api/v1/users/spare/"),
    *do(ADMIN, "/api/v1/users/", {"username": "kim", "password": "correct horse battery"}),
    *each(lambda m: do(ADMIN, "/api/v1/users/spare/", {"disabled": True}, m), "PUT", "PATCH"),
    *do(ADMIN, "/api/v1/users/spare/", method="DELETE"),
    *see(MEMBERS, "/api/v1/me/"),
    # These callers' tokens stand for no person. tests/accounts has the people's side.
    *see(set(), "/api/v1/me/tokens/", "/api/v1/me/sessions/"),
    *do(set(), "/api/v1/me/tokens/{token}/", method="DELETE"),
    *do(set(), "/api/v1/me/sessions/0/", method="DELETE"),
    *see(ADMIN, "/api/v1/restore/"),
    *do(ADMIN, "/api/v1/restore/resume/", given=restored),
    *do(OUR_OPERATORS, "/api/v1/apply/", [SERVICE]),
    *do(OUR_OPERATORS, "/api/v1/import/", [SERVICE]),
    *do(ADMIN, "/api/v1/apply/", [SERVICE, {"kind": "Host", "name": "new"}]),
    *ask(OUR_VIEWERS, "/api/v1/plan/", [SERVICE]),
    *ask(OUR_VIEWERS, "/api/v1/import/plan/", [SERVICE]),
    *ask(MEMBERS, "/api/v1/plan/?explain", []),
    *ask(MEMBERS, "/api/v1/plan/", [{"kind": "HostGroup", "name": "all", "selector": "a"}]),
    *ask(OUR_VIEWERS, "/api/v1/plan/", [{"kind": "HostGroup", "projects": ["falcon"]} | NEW]),
    *ask(MEMBERS, "/api/v1/what-if/", {"hosts": ["a"]}),
    *ask(OUR_VIEWERS, "/api/v1/wait/", {"services": [{"project": "falcon", "name": "heron"}]}),
    *see(OVERSEERS, "/api/v1/capacity/", "/fleet/capacity/"),
    *see(MEMBERS, "/api/v1/resilience/", "/fleet/resilience/", "/fleet/resilience/summary/"),
    *see(MEMBERS, "/api/v1/docs/", "/api/v1/schema/", "/api/v1/schema/documents/"),
    *visit(USERS, "/api/v1/"),
    *visit(set(), "/api/no-such-route/"),
]

HERON, HOST = "/services/falcon/heron/", "/fleet/hosts/a/"
DIGEST = "0" * 64
DATA = "/fleet/data/{data}/"
PAGES = [
    *see(ANYONE, "/healthz", "/readyz", "/agent.pyz"),
    *visit(ANYONE, "/login/"),
    *see(ANYONE, "/login/sso/", "/login/sso/callback/"),
    *see(MEMBERS, f"/login/cli/{DIGEST}/"),
    *do(MEMBERS, f"/login/cli/{DIGEST}/", {"code": login_code(DIGEST)}),
    *see(USERS, "/account/"),
    *ask(USERS, "/account/sessions/0/end/"),
    *do(set(), "/account/tokens/{token}/revoke/"),  # it is nobody's own
    *ask(USERS, "/logout/"),
    *visit(USERS, "/password/"),
    *see(MEMBERS, "/", "/services/", "/rollouts/", "/activity/", "/activity/{binding}/"),
    *see(MEMBERS, "/fleet/", "/fleet/what-if/?hosts=a", HOST, "/hosts.csv"),
    *see(MEMBERS, "/policies/", "/secrets/", "/freezes/"),
    *see(OUR_VIEWERS, *(HERON + page for page in ("", "revisions/", "placement/", "failures/"))),
    *see(OUR_VIEWERS, f"{HERON}logs/"),
    *see(OUR_OPERATORS, f"{HERON}instances/heron-1/restart/"),
    *do(OUR_OPERATORS, f"{HERON}instances/heron-1/restart/"),
    *see(OUR_VIEWERS, f"{HERON}instances/heron-1/", f"{HERON}rebalance/"),
    *see(OUR_VIEWERS, "/rollouts/{rollout}/", "/activity/{event}/"),
    *each(lambda a: do(OUR_OPERATORS, f"{HERON}{a}/", STEERING), *CONTROLS, "rebalance"),
    *do(OUR_OPERATORS, f"{HERON}override-freeze/", STEERING | {"reason": "a"}),
    *do(OUR_OPERATORS, f"{HERON}restart/", {"revision": 1}, given=aborted),
    *see(OUR_OPERATORS, *(HERON + page for page in ("abort/", "undo/?to=1", "restart/"))),
    *ask(OPERATORS, "/acknowledge/", {"item": "gone"}),
    *see(MEMBERS, "/search/?q=e"),
    *see(ADMIN, "/webhooks/spare/"),
    *do(ADMIN, "/webhooks/spare/test/", given=unlisted),
    *do(OUR_OPERATORS, f"{HERON}resume/", STEERING, given=paused),
    *do(OUR_OPERATORS, f"{HERON}scale/", {"count": 5}),
    *see(OUR_VIEWERS, "/releases/{release}/"),
    Rule(OVERSEERS, "GET", "/apps/otter/shop/promote/?to=falcon", given=built),
    *do(PROMOTERS, "/apps/otter/shop/promote/?to=falcon", given=built),
    *see(OUR_OPERATORS, "/releases/{release}/abort/", "/releases/{release}/undo/"),
    *each(lambda a: do(OUR_OPERATORS, f"/releases/{{release}}/{a}/", {"approval": 1}), *RELEASING),
    *see(MEMBERS, "/jobs/"),
    *see(OUR_VIEWERS, "/jobs/falcon/lark/", "/runs/{run}/"),
    *each(lambda a: do(OUR_OPERATORS, f"/jobs/falcon/lark/{a}/"), "run", "pause"),
    *do(OUR_OPERATORS, "/jobs/falcon/lark/resume/", given=schedule_paused),
    *do(OUR_OPERATORS, "/runs/{run}/cancel/"),
    *see(OUR_OPERATORS, f"{HERON}run/"),
    *do(OUR_OPERATORS, f"{HERON}run/start/", {"command": "true"}),
    *see(MEMBERS, "/fleet/data/"),
    *see(OUR_VIEWERS, DATA, f"{HERON}data/"),
    *do(OUR_OPERATORS, f"{DATA}move/", {"to": "c"}),
    *each(lambda a: do(OUR_OPERATORS, f"{DATA}{a}-move/", given=moving), "finish", "cancel"),
    *do(OUR_OPERATORS, DATA + "delete/?confirm={data_plan}"),
    *see(ADMIN, f"{HOST}drain/", "/fleet/add/", "/fleet/add/{token}/", "/restored/"),
    *each(lambda a: do(ADMIN, f"{HOST}{a}/"), "cordon", "drain", "maintain", "stop-strays"),
    *each(lambda a: do(ADMIN, f"{HOST}{a}/", given=asking), *ANSWERS),
    *(
        rule
        for path in (f"{HOST}forget-agent/", f"{HOST}declare-lost/", "/fleet/declare-lost/")
        for rule in (Rule(ADMIN, "GET", path, given=silent), *do(ADMIN, path, given=silent))
    ),
    *do(ADMIN, "/fleet/hosts/spare/activate/"),
    *do(ADMIN, "/fleet/add/", {"hosts": 1}),
    *do(ADMIN, "/restored/resume/", given=restored),
]


def edited(folder, new, edit, seen_by=None):
    return [
        *form(OUR_OPERATORS, f"/{folder}/new/", OURS | new, seen_by=OPERATORS),
        *form(OUR_OPERATORS, f"/{folder}/falcon/lark/edit/", edit, seen_by=seen_by),
        *form(OUR_OPERATORS, f"/{folder}/falcon/lark/delete/"),
    ]


EDITING = [
    *edited("services", {"count": "0"}, {"count": "1"}),
    *edited("jobs", {"run.command": "true"}, {"retries": "1"}),
    *edited("secrets", {"value": "a"}, {"value": "a"}),
    *edited("policies/placement", {}, {"max_per_host": "1"}, OUR_VIEWERS),
    *edited("policies/rollout", {}, {"max_surge": "2"}, OUR_VIEWERS),
    *edited("policies/budgets", {"services": "web"}, {"max_unavailable": "2"}, OUR_VIEWERS),
    *form(OUR_OPERATORS, f"{HERON}deploy/", {"resources.cpu": "1"}),
    *form(ADMIN, "/freezes/new/", NEW | {"end": "2090-01-01T00:00"}),
    *form(ADMIN, "/freezes/spare/edit/", {"reason": "a"}, seen_by=MEMBERS),
    *form(ADMIN, "/freezes/spare/delete/"),
    *see(OPERATORS, "/import/"),
    *do(OUR_OPERATORS, "/import/", Form({"files": SERVICE})),
    *form(OUR_OPERATORS, "/apply/", {"text": str(SERVICE)}, seen_by=OPERATORS),
]


def action(who, model, name, given=lambda: None, **more):
    listing = f"/admin/{model}/"
    chosen = {"action": name, "_selected_action": f"{{{model.partition('/')[2]}}}"}
    return do(who, listing, Form(chosen | more), given=given)


def administered(model, readers, writers, new, edit, listed_by=MEMBERS, added_by=None):
    listing = f"/admin/{model}/"
    one = f"{listing}{{{model.partition('/')[2]}}}/"
    return [
        *see(listed_by, listing),
        *form(writers, f"{listing}add/", new, seen_by=added_by),
        *(form(writers, f"{one}change/", edit, seen_by=readers) if edit else []),
        *form(writers, f"{one}delete/"),
        *action(writers, model, "delete_selected"),
        *visit(readers, f"{one}history/"),
        *visit(MEMBERS, one),  # it only redirects, whatever the id
    ]


def policy(model, edit, **new):
    return administered(model, OUR_VIEWERS, OUR_OPERATORS, OURS | new, edit, added_by=OPERATORS)


URL, KIM = {"url": NOWHERE}, {"username": "kim", "password": "correct horse battery"}
ADMIN_SITE = [
    *administered("placement/host", MEMBERS, ADMIN, NEW, {"address": "192.0.2.1"}),
    *administered("placement/hostgroup", MEMBERS, ADMIN, NEW, {"projects": ["", "falcon"]}),
    *administered("placement/project", OVERSEERS, ADMIN, NEW, {"grants": ["", "root"]}),
    *administered(
        "placement/freeze", MEMBERS, ADMIN, NEW | {"end": "2090-01-01T00:00"}, {"reason": "a"}
    ),
    *administered("placement/origin", ADMIN, ADMIN, NEW | URL, URL, ADMIN),
    *administered("placement/webhook", ADMIN, ADMIN, NEW | HOOK, {"format": "slack"}, ADMIN),
    *policy("placement/placementpolicy", {"max_per_host": "1"}),
    *administered(
        "placement/job",
        *(OUR_VIEWERS, OUR_OPERATORS, OURS | {"run.command": "true"}, {"retries": "1"}),
        added_by=OPERATORS,
    ),
    *policy("placement/rolloutpolicy", {"max_surge": "2"}),
    *policy("placement/budget", {"max_unavailable": "2"}, services="web"),
    *administered("auth/user", ADMIN, ADMIN, KIM, {"username": "kim"}, ADMIN),
    *administered(
        "placement/token",
        *(OUR_ADMINS, OUR_ADMINS, {"role": "admin", "project": "falcon"}, None, ADMINS, ADMINS),
    ),
    *visit(ADMINS, "/admin/placement/token/{token}/change/"),  # it only redirects
    *each(lambda a: action(ADMIN, "placement/host", a), "drain", "maintain", "activate"),
    *action(ADMIN, "placement/host", "label", set="a=b"),
    *action(ADMIN, "placement/host", "taint", remove="old"),
    *action(ADMIN, "placement/host", "group", group="all"),
    *action(ADMIN, "placement/host", "cordon", _selected_action="{joined}"),
    *action(ADMIN, "placement/host", "dismiss", _selected_action="{joined}"),
    *action(ADMIN, "placement/host", "declare_lost", given=silent, _selected_action="{joined}"),
    *action(ADMIN, "placement/host", "approve", given=asking, _selected_action="{joined}"),
    *ask(ADMIN, "/admin/placement/host/", {"action": "export", "_selected_action": "{host}"}),
    *see(ANYONE - {"no role"}, "/admin/login/"),
    *ask(ANYONE, "/admin/login/"),
    *ask(USERS, "/admin/logout/"),
    *visit(MEMBERS, "/admin/", "/admin/placement/"),
    *see(MEMBERS, "/admin/jsi18n/"),
    *visit(MEMBERS, "/admin/password_change/", "/admin/password_change/done/"),
    *see(MEMBERS, "/admin/autocomplete/?app_label=placement&model_name=service&field_name=project"),
    *visit(set(), "/admin/r/{service_type}/{service}/", "/admin/no-such-page/"),
]

SEAT = {"seat": "seat"}
AGENTS = [
    *do(JOIN, "/agent/v1/join", NEW | {"credential": "n" * 43}),
    *ask(AGENT, "/agent/v1/orders", SEAT | {"seen": 0}),
    Rule(AGENT, "POST", "/agent/v1/artifact", SEAT | UPLOAD | {"part": 0}, given=uploaded),
    *ask(AGENT, "/agent/v1/program", {}),
    *ask(AGENT, "/agent/v1/output", SEAT | {"stream": "6" * 32, "sequence": 0}),
    *ask(AGENT, "/agent/v1/input", SEAT | {"stream": "6" * 32, "after": 0}),
    *do(AGENT, "/agent/v1/report", SEAT | {"sequence": 10**6, "instances": []}),
]

RULES = [*API, *PAGES, *EDITING, *ADMIN_SITE, *AGENTS]
