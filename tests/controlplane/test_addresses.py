import pytest

from controlplane.addresses import PrivateAddress, check_typed, resolve

PUBLIC = "93.184.216.34"


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "224.0.0.1"),
        *("::1", "::", "fe80::1", "fd00::1", "fec0::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "::a00:1"),
    ],
)
def test_one_private_answer_refuses_the_name(dns, address):
    dns["mixed.example"] = [PUBLIC, address]

    with pytest.raises(PrivateAddress, match="SHIFTBOSS_PRIVATE_ADDRESSES"):
        resolve("mixed.example", 443)


@pytest.mark.parametrize("host", ["localhost", "127.1", "2130706433", "0x7f.0.0.1"])
def test_other_ways_to_write_loopback_are_refused(host):
    with pytest.raises(PrivateAddress):
        check_typed(host)


@pytest.mark.parametrize("listed", ["10.0.0.0/8", "10.1.2.3", "git.corp.example", "*.Corp.Example"])
def test_the_operator_lists_a_network_an_address_or_a_name(dns, settings, listed):
    dns |= {"git.corp.example": ["10.1.2.3"], "other.example": ["192.168.0.1"]}
    settings.PRIVATE_ADDRESSES = [listed]

    assert resolve("git.corp.example", 443) == ["10.1.2.3"]
    with pytest.raises(PrivateAddress):
        resolve("other.example", 443)


def test_a_public_name_resolves_to_its_addresses(dns):
    dns["public.example"] = [PUBLIC]

    assert resolve("public.example", 443) == [PUBLIC]
