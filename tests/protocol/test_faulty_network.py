"""Whatever the network does, a round ends in the exact sum or aborts."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from secagg_bench.base.errors import RoundAborted
from secagg_bench.protocol import MessageRejected, messages
from tests.protocol.helpers import VARIANTS, Paused, flip, play, small, sum_of

picks = st.integers(0, 10_000)
in_flight = precondition(lambda machine: machine.flight)


class FaultyNetwork(RuleBasedStateMachine):
    """Messages in flight are (recipient, bytes). One that no rule picks is being delayed."""

    def __init__(self, endings):
        super().__init__()
        self.endings = endings
        self.flight = []
        self.released = defaultdict(lambda: (set(), set()))
        self.round = self.ending = None

    @initialize(
        variant=st.sampled_from(list(VARIANTS.values())),
        threshold=st.integers(2, 4),
        calm_hops=st.sampled_from([4, 0, 1, 2, 3, 4, 5, 6, 7]),  # after 4, uploads are in flight
    )
    def start(self, variant, threshold, calm_hops):
        self.parameters = small(6, threshold, length=64, round_index=1, **variant)
        self.earlier = play(replace(self.parameters, round_index=0)).wire.messages
        self.round = Paused(self.parameters)
        self.flight = [(None, client.advertise_keys()) for client in self.round.clients]
        for hop in range(calm_hops):
            if hop % 2 == 0:
                self.end_the_stage(delayed=0)
            else:
                for _ in range(len(self.flight)):
                    self.deliver_out_of_order(0)

    def take(self, pick):
        return self.flight.pop(pick % len(self.flight))

    def arrive(self, recipient, data):
        if recipient is None:
            try:
                self.round.server.receive(data)
            except MessageRejected:
                pass
            except RoundAborted:
                self.ending = self.ending or "aborted"
            return
        # Offered to every stage, as a client must know by itself which is due.
        for stage in self.parameters.stages[1:]:
            with suppress(MessageRejected, RoundAborted):
                answer = self.round.deliver(recipient, data, stage)
                self.flight.append((None, answer))
                if stage == "unmasking":
                    release = messages.parse(self.parameters, answer)[1]
                    self.released[recipient][0].update(release.key_shares)
                    self.released[recipient][1].update(release.seed_shares)

    @in_flight
    @rule(pick=picks)
    def deliver_out_of_order(self, pick):
        self.arrive(*self.take(pick))

    @in_flight
    @rule(pick=picks)
    def drop(self, pick):
        self.take(pick)

    @in_flight
    @rule(pick=picks)
    def duplicate(self, pick):
        self.flight += [self.take(pick)] * 2

    @in_flight
    @rule(pick=picks, where=picks, cut=st.booleans())
    def truncate_or_corrupt(self, pick, where, cut):
        recipient, data = self.take(pick)
        if data:
            where = (where + len(data) // 2) % len(data)
            self.flight.append((recipient, data[:where] if cut else flip(data, where)))

    @in_flight
    @rule(pick=picks, recipient=st.none() | st.integers(0, 5))
    def misroute(self, pick, recipient):
        self.flight.append((recipient, self.take(pick)[1]))

    @rule(pick=picks)
    def replay_from_an_earlier_round(self, pick):
        packets = [each for each in self.earlier if each.stage == self.round.server.stage]
        packet = packets[pick % len(packets)]
        self.arrive(packet.recipient, packet.data)

    @rule(delayed=st.integers(0, 2))
    def end_the_stage(self, delayed):
        held = [self.flight.pop() for _ in self.flight[:delayed]]
        while self.flight:
            self.arrive(*self.take(0))
        self.flight = held
        if self.ending:
            return
        server = self.round.server
        try:
            if server.stage != "unmasking":
                self.flight += server.advance().items()
                return
            total, contributors = server.finish()
        except RoundAborted:
            self.ending = "aborted"
        else:
            assert total.tolist() == sum_of(self.parameters, contributors), "wrong sum"
            self.ending = "all" if len(contributors) == 6 else "some"

    @invariant()
    def no_client_releases_both_shares(self):
        assert not any(keys & seeds for keys, seeds in self.released.values())

    def teardown(self):
        while self.round and not self.ending:
            self.end_the_stage(delayed=0)
        self.no_client_releases_both_shares()
        self.endings[self.ending] += 1


def run_rounds(examples=150):
    endings = Counter()
    limits = settings(max_examples=examples, stateful_step_count=10, phases=[Phase.generate])
    run_state_machine_as_test(lambda: FaultyNetwork(endings), settings=limits)
    return endings


@pytest.mark.slow
def test_a_round_is_exact_or_aborts():
    endings = run_rounds()
    assert min(endings["aborted"], endings["some"]) >= 15, endings


@pytest.mark.slow
def test_without_the_checksum_the_network_produces_a_wrong_sum(monkeypatch):
    monkeypatch.setattr(messages, "checksum", lambda _: bytes(messages.CHECKSUM_BYTES))
    with pytest.raises(AssertionError, match="wrong sum"):
        run_rounds(examples=2000)  # stops at the first
