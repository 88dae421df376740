"""How soon a copy is repaired again."""

from federation.member.conflicts import ConflictBackoff


def test_repairs_are_free_at_first_and_then_ever_later():
    backoff, waits = ConflictBackoff("hash", repaired_at=0), []
    for _ in range(16):
        waits.append(backoff.next_repair - backoff.repaired_at)
        backoff.repaired(backoff.next_repair)
    assert waits == [0, 0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
