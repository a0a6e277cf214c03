import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlake.models.messages import NO_MESSAGE, mask_message


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Link 0000:18:00.1 down after 30s", "Link 0000:af:0a.0  down\nafter 1.5s"),
        ("retval -3 at 0x7ffe", "retval 12 at 0xab"),
        ("3c:fd:fe:aa:bb:cc lost [1, 2, 3]", "aa:bb:cc:dd:ee:ff lost [4]"),
        ("2026-01-02T03:04:05Z in /tmp/tmpab_c/api.sock", "11:12:13 in /tmp/tmpxyz/api.sock"),
        ("commit 3fa9c01d", "commit e77b2aa"),
    ],
)
def test_one_fault_reads_the_same(one, other):
    assert mask_message(one) == mask_message(other)


@given(st.ip_addresses(v=4) | st.ip_addresses(network="2001:db8:1::1:0/112"), st.integers(0, 10**12))
def test_addresses_and_numbers_are_masked_and_names_are_not(address, number):
    assert mask_message(f"ip6 on {address} lost {number}.") == "ip6 on <address> lost <n>."


def test_no_message():
    assert mask_message(None) == mask_message(" ") == NO_MESSAGE
