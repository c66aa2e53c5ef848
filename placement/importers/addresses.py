"""A host's address, from the ways in which people and inventory tools write one."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_interface

from placement.agent.system.address_syntax import DNS_NAME, PLAIN_IPV4, WITH_PORT, ip_fault

REMARK = re.compile(r"\([^()]*\)")  # as in "10.0.0.1 (eth0)"
SEPARATORS = re.compile(r"""[\s,;|{}'"]+""")
ZERO_PADDED = re.compile(r"[0-9]{3}(\.[0-9]{3}){3}")


def as_ip(text: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(text)
    except ValueError:
        return None


def check_address(text: str) -> None:
    """Refuse a mistyped IP address, which would otherwise pass as a DNS name."""
    if fault := ip_fault(text):
        raise ValueError(fault)


def addresses_in(cell: str, *, ip_only: bool) -> list[str]:
    """The addresses that a cell lists. The one that other hosts most likely reach comes first."""
    if PLAIN_IPV4.fullmatch(cell):
        return [cell]
    words = SEPARATORS.split(REMARK.sub(" ", cell[:4096]))
    found = [_address(word) for word in words if word.strip("[]")]
    # Without these tests, any remark such as "ask Bob" would pass as a DNS name.
    needs_dot = ip_only or len(found) > 1
    if not found or not all(
        as_ip(each) or (DNS_NAME.fullmatch(each) and ("." in each or not needs_dot))
        for each in found
    ):
        raise ValueError(f'"{cell[:80]}" is not an IP address or a DNS name.')
    return sorted(found, key=_rank) if len(found) > 1 else found


def _address(word: str) -> str:
    """Without its port, brackets, zone or prefix length."""
    if match := WITH_PORT.fullmatch(word):
        word = match[1] or match[2]
    address, slash, prefix = word.strip("[]").removesuffix(".").partition("/")
    address = address.partition("%")[0] if ":" in address else address
    if ZERO_PADDED.fullmatch(address):
        address = ".".join(str(int(part)) for part in address.split("."))
    check_address(address)
    if slash:
        try:
            interface = ip_interface(f"{address}/{prefix}")
        except ValueError:
            raise ValueError(f'"{word[:80]}" is not an IP address or a DNS name.') from None
        network = interface.network
        if network.num_addresses > 2 and interface.ip == network.network_address:
            raise ValueError(f'"{word[:80]}" is a network, not the address of a host.')
    return address


def _rank(address: str) -> tuple[bool, bool]:
    ip = as_ip(address)
    return bool(ip and (ip.is_loopback or ip.is_link_local)), not isinstance(ip, IPv4Address)
