"""The types of the events that history records and webhooks subscribe to."""

EDITED = (
    "project group host origin webhook freeze secret placement_policy rollout_policy service user"
    " job budget"
)
VERBS_BY_KIND = {
    "rollout": "started waiting promoted paused resumed blocked reverting freeze_overridden "
    "succeeded failed rolled_back superseded regressed",
    "release": "started promoted reverting succeeded failed rolled_back superseded",
    "host": "joined unreachable reachable stopping evicting dismissed lost rebooted asked "
    "approved rejected claimed handed_over refused patched patch_failed rollout_started "
    "rollout_waiting rollout_promoted rollout_paused rollout_resumed rollout_blocked "
    "rollout_skipped rollout_freeze_overridden rollout_succeeded rollout_failed rollout_aborted",
    "service": "scheduled autoscaled preempted rebalancing troubled recovered address_moved "
    "secret_passed_on",
    "instance": "failed rescheduled reload_failed moving moved move_cancelled exec restart",
    "job": "started succeeded failed cancelled missed",
    "command": "started succeeded failed cancelled",
    "data": "deleting deleted missing returned",
    "proxy": "joined silent returned forgotten",
    "token": "created revoked expiring",
    "installation": "restored behind resumed key_rotated",
    "attention": "acknowledged",
}
EVENT_TYPES = frozenset(
    [f"{kind}.{verb}" for kind in EDITED.split() for verb in ("created", "updated", "deleted")]
    + [f"{kind}.{verb}" for kind, verbs in VERBS_BY_KIND.items() for verb in verbs.split()]
)
