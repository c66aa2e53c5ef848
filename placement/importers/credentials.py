"""Tells credentials from other values, since every viewer can read labels and variables."""

import re
import unicodedata
from functools import lru_cache

from placement.importers.fields import BOOLEANS
from placement.spec import limits

SECRET_NAME = re.compile(
    r"passw|passphrase|passcode|secret|token|credential|vault|privkey|private_?key|api_?key"
    r"|(?<!by)(?<!com)pass\d*(_|$)|(pwd?|(?<!mon)(?<!tur)keys?|keyring|keytab|psk|salt)\d*(_|$)"
    r"|(^|_)(o?auth|authorization|creds?|certs?|certificate|pem|pin|otp|jwt|pat|bearer|cookie|dsn"
    r"|hash|community|webhook|licen[cs]e)\d*(_|$)"
)
# "Password" in other languages, as the headings of spreadsheets have it.
PASSWORD_WORDS = (
    *("kennwort", "kennwörter", "mot_de_passe", "mots_de_passe", "contraseña", "wachtwoord"),
    *("lösenord", "adgangskode", "salasana", "hasło", "jelszó", "пароль", "密码", "密碼"),
    *("パスワード", "비밀번호"),
)
# These also occur inside other words, so they count only on their own.
SHORT_PASSWORD_WORDS = re.compile(r"(^|_)(mdp|senhas?|heslo|haslo|parola|passord|sifre)\d*(_|$)")
SECRET_VALUE = re.compile(
    r"\$ANSIBLE_VAULT|-----BEGIN |://[^/@\s]{1,256}@|^[^\s:@]{1,64}:[^\s@]{1,256}@"
    r"|(?i:(pass(word|wd)?|pwd|secret|token|key|sig)[\"']?\s?[=:]|--(password|token)|^bearer )"
    r"|^(\$(\d[a-z]?|y|argon2\w*)\$|ssh-(rsa|ed25519) |eyJ[\w-]{8,}\.|A[KS]IA[0-9A-Z]{16}"
    r"|gh[pousr]_\w{20}|github_pat_|glpat-|xox[abprs]-|sk[-_][\w-]{20}|hvs\.)|hooks\.slack\.com/"
)
# Settings about a secret, such as PASSWORD_FILE and AUTH_METHOD.
NOT_THE_SECRET = re.compile(
    r"(^|_)(file|path|dir|method|type|mode|plugin|enabled?|ttl|timeout|length|host|port|version"
    r"|algorithm|issuer|audience|lifetime|expir[a-z]+(_in|_time)?|ms|seconds|minutes|hours|days)$",
    re.IGNORECASE,
)
URL_PASSWORD = re.compile(r"(://[^/@\s:]{0,256}:)([^/@\s\0]{1,256})(?=@)")
SECRET_OPTION = re.compile(r"--?[\w.-]{0,60}(pass|password|secret|token|masterauth)", re.IGNORECASE)
CONNECTION = re.compile(r"://|(host|server)\s?=", re.IGNORECASE)


@lru_cache(maxsize=4096)
def names_a_secret(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", without_accents(name)).lower()
    if SECRET_NAME.search(words) or SHORT_PASSWORD_WORDS.search(words):
        return True
    return any(without_accents(word) in words for word in PASSWORD_WORDS)


@lru_cache(maxsize=256)
def without_accents(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def looks_secret(value: str) -> bool:
    return bool(SECRET_VALUE.search(value, 0, limits.LABEL_VALUE))


def is_secret(name: str, value: str | None) -> bool:
    """A value of None is not known."""
    if value is not None and value.lower() in ("", "0", "1", "none", *BOOLEANS):
        return False
    by_name = names_a_secret(name) and not NOT_THE_SECRET.search(name)
    return by_name or bool(value and SECRET_VALUE.search(value))


def script_may_hold_secret(script: str) -> bool:
    return bool(SECRET_VALUE.search(script)) or "--requirepass" in script


def may_hold_address(name: str, value: str) -> bool:
    """A password such as p@db:1 holds none, and must never be rewritten."""
    return not is_secret(name, None) or bool(CONNECTION.search(value))
