"""What a host's address may look like. The server reads this too, so it imports nothing of ours."""

from __future__ import annotations

import ipaddress
import re

DNS_NAME = re.compile(r"[\w-]+(\.[\w-]+)*", re.ASCII)
WITH_PORT = re.compile(r"\[([^\]]+)\]:[0-9]{1,5}|([^:]+):[0-9]{1,5}")
# No DNS name ends in a number, or begins with three numbers and ends in a range or a wildcard.
LOOKS_NUMERIC = re.compile(r"(.*\.)?[0-9]+\.?|([0-9]+\.){3}[0-9Xx*-]*")
# Most addresses are like this, and a pattern is much quicker than `ipaddress`.
OCTET = r"(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
PLAIN_IPV4 = re.compile(rf"({OCTET}\.){{3}}{OCTET}")
LONGEST = 253


def address_fault(text: str) -> str:
    """Why it is neither an IP address nor a DNS name, or "" if it is one."""
    if fault := ip_fault(text):
        return fault
    is_name = DNS_NAME.fullmatch(text.removesuffix(".")) and not text.startswith("-")
    if len(text) <= LONGEST and (is_name or (":" in text and "%" not in text)):
        return ""
    return f'"{text[:80]}" is not an IP address or a DNS name.'


def ip_fault(text: str) -> str:
    """What is wrong with a mistyped IP address, which would otherwise pass as a DNS name."""
    if PLAIN_IPV4.fullmatch(text):
        return ""
    shown = f'"{text[:80]}"'
    if WITH_PORT.fullmatch(text):
        return f"{shown} has a port. Give the address alone, since each instance has its own port."
    if ":" in text:
        try:
            ipaddress.IPv6Address(text)
        except ValueError:
            return f"{shown} is not an IP address."
    elif LOOKS_NUMERIC.fullmatch(text):
        rule = "IPv4 has four numbers from 0 to 255, without leading zeros."
        return f"{shown} is not an IP address. {rule}"
    return ""
