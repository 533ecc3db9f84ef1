"""Hypothesis strategies for what goes over the wire."""

import msgspec
from hypothesis import strategies as st

from emotide.protocol import wire

names = st.text(st.characters(min_codepoint=32, codec="utf-8"), min_size=1, max_size=12)
counts = st.integers(0, 2**31 - 1)
ids = st.builds(wire.record_id, st.just("f" * 16), counts)
durations = st.integers(0, 3_600_000)
measures = st.integers(-100_000, 1_000_000)
tallies = st.dictionaries(names, counts, max_size=3)

bodies = st.one_of(
    st.builds(
        wire.Estimate,
        durations,
        durations,
        st.dictionaries(names, st.integers(0, wire.WHOLE), min_size=1, max_size=8),
        st.none() | names,
        st.none() | names,
        st.integers(-200, 50),
        st.booleans(),
        names,
        counts,
    ),
    st.builds(wire.SelfReport, names, st.just("prompt"), st.none() | ids),
    st.builds(wire.Prompt, st.booleans(), st.just("answered"), ids, names, names, ids),
    st.builds(wire.Coverage, st.sampled_from(["listening", "paused"]), durations, st.none() | names),
    st.builds(wire.Bridge, names, counts, names, counts, tallies, tallies),
    st.builds(
        wire.Measures, st.just(3), st.integers(1, 7_200_000), st.just(-50), names, st.tuples(*[measures] * 6)
    ),
    st.builds(wire.Consent, names),
    st.builds(wire.Tombstone, ids),
)

_values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)
# Sound MessagePack that starts as a message or a record would.
packed_values = st.builds(
    lambda tag, fields: msgspec.msgpack.encode([tag, *fields]),
    st.integers(1, 15),
    st.lists(_values, max_size=8),
)
