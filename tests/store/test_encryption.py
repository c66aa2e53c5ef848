import pytest

from placement import models
from placement.errors import Conflict
from placement.models.secrets import decrypt, encrypt
from placement.store.key_rotation import reencrypt_everything
from placement.store.writing import writing
from tests.servers import origin

NEW_KEY = "another key"


def test_encrypted_values_are_found_wherever_they_are_stored(berth, settings):
    hook = {"kind": "Webhook", "name": "chat", "url": "http://127.0.0.1:1/hook", "secret": "signs"}
    berth.apply(origin("http://127.0.0.1:1"), hook)
    alike = encrypt("x")[:-8] + "AAAAAA=="
    models.Event.objects.filter(kind="Origin").update(
        message=f"in {encrypt('text')}.", after={"deep": [encrypt("in JSON"), alike, 1, None]}
    )

    changed = reencrypt_everything(NEW_KEY)

    settings.SECRET_KEY = NEW_KEY
    webhook = models.Webhook.objects.get().document()
    event = models.Event.objects.get(kind="Origin")
    nested, *others = event.after["deep"]
    assert (changed, webhook.url, webhook.secret) == (4, hook["url"], "signs")
    assert (decrypt(event.message[3:-1]), decrypt(nested)) == ("text", "in JSON")
    assert others == [alike, 1, None]


def test_a_process_that_still_has_the_old_key_writes_nothing(berth):
    models.Installation.objects.update(key_digest="that of a newer key")

    with pytest.raises(Conflict, match="secret key"), writing():
        pass
