"""Every table. Times are Unix seconds; a `day` counts local days since 1970-01-01."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    false,
    true,
)

from emotide.measures import MEASURES

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_key",
        "uq": "%(table_name)s_%(column_0_N_name)s_unique",
        "ix": "%(table_name)s_by_%(column_0_N_name)s",
        "fk": "%(table_name)s_%(column_0_name)s_link",
    }
)


def _required(name: str, *kind: Any, **options: Any) -> Column[Any]:
    return Column(name, *kind, nullable=False, **options)


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _counts(kind: Any, *names: str) -> list[Column[Any]]:
    return [_required(name, kind, server_default="0") for name in names]


# Studies, and who is in them.

fleet = Table(  # one row
    "fleet",
    metadata,
    _key("id", String),
    _required("epoch", Integer),
    _required("public_key", LargeBinary),
    _required("signers", JSON),  # the release keys that invites name, in hexadecimal
    _required("requires_second_factor", Boolean, server_default=false()),  # of every account
    *_counts(Double, "uptime"),  # seconds for which some worker has run, whatever its clock said
)

studies = Table(
    "studies",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("name", String, unique=True),
    _required("settings", JSON),  # wire.Settings
    _required("created_at", Double),
    Column("retention_days", Integer),  # from the end of each participant's part; none means for good
)

consent_texts = Table(  # of each study and language, the last is in force
    "consent_texts",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("study", ForeignKey("studies.id"), index=True),
    Column("language", String),  # of a translation
    _required("version", String),  # as in `consents`
    _required("text", String),
    Column("since", Double),  # unknown for a text from before they were kept
)

translations = Table(
    "translations",
    metadata,
    _key("study", ForeignKey("studies.id")),
    _key("language", String),  # a BCP 47 tag
    _required("file", String),  # the .po file, as the study approved it
    _required("catalogue", JSON),  # emotide.language.Catalogue
    _required("uploaded_at", Double),
)

participants = Table(
    "participants",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("code", String, unique=True),
    _required("study", ForeignKey("studies.id"), index=True),
    _required("simulated", Boolean, default=False),
    _required("created_at", Double),
    Column("ends_at", Double),
    Column("withdrawn_at", Double),
    Column("erasure_requested_at", Double),  # by the wearer
    Column("erased_at", Double),
    Column("utc_offset", Integer),  # minutes, at the latest record
    _required("revision", BigInteger, default=0),  # rises whenever the records change
    Column("zone", String),  # IANA name: as a device reported it, or until then the inviter's
    Column("language", String),  # the tag of one of the study's translations
)

# An invite makes the row, and enrolment gives it a key.
devices = Table(
    "devices",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("name", String, unique=True),  # random; the end of its topics
    _required("participant", ForeignKey("participants.id"), index=True),
    _required("invited_at", Double),
    _required("invite_expires_at", Double),
    _required("invite_hash", LargeBinary),
    Column("replaces", Integer),  # the device that stops once this one enrols
    Column("public_key", LargeBinary),
    Column("enrolled_at", Double),
    _required("order", String, default="run"),  # run, stop or erase
    Column("stopped_at", Double),  # later records are refused
    Column("revoked_at", Double),  # all records are refused
    Column("wiped_at", Double),  # the device confirmed that it holds nothing
    Column("twin_at", Double),  # two devices were last seen running as this one
    _required("version", BigInteger, default=1),  # of its desired state
    _required("seen_version", BigInteger, default=0),
    _required("turn", BigInteger, default=0),
    Column("run", String),
    Column("previous_run", String),
    Column("last_contact", Double),
    Column("unsent", Integer),  # once it is wiped, the records that were lost
    Column("health", LargeBinary),  # wire.Health; see devices.health
    Column("due_at", Double, index=True),  # when its broker logins next need a look, and it a nudge
    Column("stop_version", BigInteger),  # the first version that told it to stop, once a later one exists
    info={"outlives_erasure": True},  # or an offline device could never be told to erase
)

refusals = Table(
    "refusals",
    metadata,
    _key("device", Integer),  # 0 where the sender is unknown
    _key("reason", String),  # see docs/protocol.md
    _required("count", BigInteger),
    _required("last_at", Double),
)

instruments = Table(  # never changed or deleted, so that answers keep their meaning
    "instruments", metadata, _key("version", String), _required("definition", JSON)
)

schedules = Table(  # each questionnaire of a study, for each span of time in which it was asked alike
    "schedules",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("study", ForeignKey("studies.id"), index=True),
    _required("name", String),
    _required("instrument", ForeignKey("instruments.version")),
    _required("schedule", JSON),
    Column("high_from", Double),
    _required("since", Double),
    Column("until", Double),
)


# What devices record, and its sums.


def _records(name: str, *columns: Column[Any]) -> Table:
    # No foreign keys: checking them would halve the speed of ingest, which holds the device's lock anyway.
    return Table(
        name,
        metadata,
        _key("device", Integer),
        _key("id", String),
        _required("participant", Integer),
        _required("start", Double),
        _required("utc_offset", Integer),  # minutes
        _required("certain", Boolean),  # of the time
        *columns,
        Index(None, "participant", "start", "id"),
    )


estimates = _records(
    "estimates",
    _required("end", Double),
    _required("speech_ms", Integer),
    _required("probabilities", String),  # a JSON object, class to probability
    Column("label", String),
    Column("doubt", String),
    _required("noise_db", Integer),
    _required("verified", Boolean),
    _required("model", String),
    _required("round", Integer),
    Column("weights", String),  # a JSON object, class to weight; null means 1 for the label
    *_counts(Integer, "error"),  # in wire.UNIT
)
reports = _records(
    "reports", _required("label", String), _required("source", String), Column("estimate", String)
)
prompts = _records(
    "prompts",
    _required("random", Boolean),
    _required("outcome", String),
    Column("estimate", String),
    Column("guess", String),  # null if the speech was somebody else's
    Column("answer", String),  # null if the wearer undid it
    Column("report", String),
)
ATTRIBUTED = ("wearer_ms", "others_ms", "set_aside_ms")  # of speech; see wire.Coverage
coverage = _records(
    "coverage",
    _required("end", Double),
    _required("state", String),
    Column("reason", String),
    *_counts(BigInteger, *ATTRIBUTED),
)
bridges = _records(
    "bridges",
    _required("from_model", String),
    _required("from_round", Integer),
    _required("model", String),
    _required("round", Integer),
    _required("before", JSON),
    _required("after", JSON),
)
measures = _records(
    "measures",
    _required("turns", Integer),
    _required("speech_ms", Integer),
    _required("noise_db", Integer),
    _required("method", String),
    *(_required(name, Double) for name in MEASURES),
)
answers = _records(  # see wire.Answers
    "answers",
    _required("name", String),
    _required("instrument", String),
    _required("day", Integer),
    _required("study_day", Integer),
    _required("choices", String),  # a JSON array
    Column("high_from", Double),
    Column("score", Double),  # null if incomplete
    _required("high", Boolean),
)
consents = _records("consents", _required("version", String))
withdrawals = _records("withdrawals", _required("erase", Boolean))
tombstones = _records("tombstones", _required("target", String))


def _sums(name: str, *columns: Column[Any]) -> Table:
    return Table(name, metadata, _key("participant", Integer), *columns, sqlite_with_rowid=False)


def _speech() -> list[Column[Any]]:
    return [
        _key("utc_offset", Integer),
        _key("device", Integer),
        _key("model", String),
        _key("round", Integer),
        _key("label", String),  # empty where the model abstained
        _key("verified", Boolean),
        _key("certain", Boolean),
        _required("estimates", Integer),
        _required("speech_ms", BigInteger),
        _required("noise_db", BigInteger),  # a sum: divide by estimates
        *_counts(BigInteger, "weighed", "error_ms"),  # those with weights, and their error times their speech
        *_counts(BigInteger, "weight_ms"),  # this class's weight times speech, over estimates of any label
    ]


def _listening() -> list[Column[Any]]:
    return [
        _key("utc_offset", Integer),
        _key("state", String),
        _key("certain", Boolean),
        _required("duration_ms", BigInteger),
        *_counts(BigInteger, *ATTRIBUTED),
    ]


speech_hours = _sums("speech_hours", _key("day", Integer), _key("hour", Integer), *_speech())
speech_days = _sums("speech_days", _key("day", Integer), *_speech())
coverage_hours = _sums("coverage_hours", _key("day", Integer), _key("hour", Integer), *_listening())
coverage_days = _sums("coverage_days", _key("day", Integer), *_listening())
measure_days = _sums(
    "measure_days",
    _key("day", Integer),
    _key("device", Integer),
    _key("method", String),
    _key("certain", Boolean),
    # The noise, and each measure in thousandths, are sums of the hours' values times their speech.
    *_counts(BigInteger, "turns", "speech_ms", "noise_db", *MEASURES),
)

# Releases. Bundles lie in the database, so that every worker and every backup has them.

releases = Table(
    "releases",
    metadata,
    _key("number", Integer),
    _required("signed", LargeBinary),  # wire.Signed
    Column("model", String),  # null for the one that came with the agent
    Column("spaces", String),  # of its features and its voice vectors
    _required("published_at", Double),
    _required("everyone", Boolean, default=False),  # devices that enrol later too
    _required("patience", Double),  # seconds until a device that has gone silent has failed
    Column("halted", String),  # why
    Column("rolls_back", Integer),
    Column("repeats", Integer),  # the release whose bundle this one gives again, under a higher number
)

release_studies = Table(  # whose devices get the release, those that enrol later too
    "release_studies",
    metadata,
    _key("release", ForeignKey("releases.number")),
    _key("study", ForeignKey("studies.id")),
)

release_targets = Table(
    "release_targets",
    metadata,
    _key("device", Integer),
    _key("release", ForeignKey("releases.number")),
    _required("participant", Integer),
    _required("state", String, default="waiting", index=True),
    Column("reason", String),
    _required("reports", Integer, default=0),  # see wire.Outcome
    _required("old_right", Integer, default=0),
    _required("new_right", Integer, default=0),
    _required("excused", Boolean, default=False),  # the operator went on, knowing of its failure
)

release_chunks = Table(
    "release_chunks",
    metadata,
    Column("digest", LargeBinary, primary_key=True),  # of the whole part
    _key("position", Integer),  # counted in chunks
    _required("data", LargeBinary),
)

release_rotations = Table(
    "release_rotations",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("signed", LargeBinary),  # wire.Signed
)

contributions = Table(
    "contributions",
    metadata,
    _key("device", Integer),
    _required("participant", Integer),
    _required("body", LargeBinary),  # wire.Contribution
    _required("received_at", Double),
    info={
        "in_no_backup": True
    },  # which would outlast a change of mind; after a restore, devices send it again
)

# The people who use the hub, and what they add to it.

accounts = Table(
    "accounts",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("name", String, unique=True),
    _required("role", String),  # see accounts.ROLES
    Column("password_hash", String),  # none until its owner has chosen one
    _required("disabled", Boolean, default=False),
    _required("created_at", Double),
    Column("email", String),
    _required("wants_digest", Boolean, server_default=true()),
    Column("digest_at", Double),  # when a worker last took on their digest
)

analyst_studies = Table(
    "analyst_studies",
    metadata,
    _key("account", ForeignKey("accounts.id")),
    _key("study", ForeignKey("studies.id")),
    info={"cleared_on_restore": True},  # one may have been taken away since the backup
)

second_factors = Table(
    "second_factors",
    metadata,
    _key("account", ForeignKey("accounts.id")),
    _required("secret", LargeBinary),  # of TOTP, sealed with the hub's key
    _required("last_step", BigInteger),  # no code of this time step or an earlier one works again
    info={"cleared_on_restore": True},  # the phone may have been lost since the backup
)

recovery_codes = Table(  # the unused ones
    "recovery_codes",
    metadata,
    _key("account", ForeignKey("accounts.id")),
    _key("digest", LargeBinary),
    info={"cleared_on_restore": True},
)

assignments = Table(
    "assignments",
    metadata,
    Column("account", ForeignKey("accounts.id"), primary_key=True),
    Column("participant", ForeignKey("participants.id"), primary_key=True, index=True),
    info={"outlives_erasure": True},  # so that a clinician sees what became of a participant
)

# In sessions and tokens, no account means the operator, who has the hub's data folder.
sessions = Table(
    "sessions",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("account", ForeignKey("accounts.id"), index=True),
    Column("leads_to", String),  # set in a one-use link, which is not a session until it is opened
    _required("expires_at", Double),
    _required("proved", Boolean, server_default=false()),  # with the account's second factor
    info={"cleared_on_restore": True},
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("digest", LargeBinary, unique=True),
    Column("account", ForeignKey("accounts.id"), index=True),
    _required("name", String),
    _required("created_at", Double),
    _required("writes", Boolean, server_default=false()),
    info={"cleared_on_restore": True},
    sqlite_autoincrement=True,  # or a form from before a deletion could name a later row
)

sign_in_attempts = Table(
    "sign_in_attempts",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("name", String),
    _required("address", String),
    _required("at", Double, index=True),
)

audit = Table(
    "audit",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    _required("at", Double),
    _required("actor", String, index=True),
    _required("address", String),
    _required("action", String),
    _required("subject", String, index=True),  # a participant's code, a study or an account
    _required("request", String),
    _required("status", Integer),  # of HTTP
    Column("people", String, index=True),  # whom it showed or changed: a code, or a key of audit_groups
    info={"outlives_erasure": True},
)

# The participants of audit entries that have several. Entries with the same ones share a key.
audit_groups = Table(
    "audit_groups", metadata, _key("code", String), _key("key", String), sqlite_with_rowid=False
)

notes = Table(
    "notes",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("participant", ForeignKey("participants.id"), index=True),
    _required("day", Integer),
    _required("text", String),
    _required("author", String),
    _required("written_at", Double),
    sqlite_autoincrement=True,
)

# From outside: a score has a day, and an attribute has text.
outcomes = Table(
    "outcomes",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("participant", ForeignKey("participants.id")),
    _required("name", String),
    Column("day", Integer),
    _required("event", String),  # REDCap's, with its repeat; or empty
    Column("score", Double),
    Column("text", String),
    Index(None, "participant", "name", "day"),
)

acknowledgements = Table(
    "acknowledgements",
    metadata,
    Column("participant", ForeignKey("participants.id"), primary_key=True),
    Column("kind", String, primary_key=True),  # see detection.Flag
    _key("raised", Integer),
    _required("author", String),
    _required("at", Double),
)

retention_warnings = Table(
    "retention_warnings",
    metadata,
    _key("participant", ForeignKey("participants.id")),
    _required("terms", String),  # what it rests on; other terms need a new warning
    _required("uptime", Double),  # the fleet's, when it began
    info={"cleared_on_restore": True},
)

alerts_told = Table(  # in an account's digests
    "alerts_told",
    metadata,
    _key("participant", ForeignKey("participants.id")),
    _key("account", ForeignKey("accounts.id")),
    _key("key", String),
)

# A cache of each participant's line in the caseload, flags included.
overviews = Table(
    "overviews",
    metadata,
    _key("participant", ForeignKey("participants.id")),
    _required("format", Integer),
    _required("revision", BigInteger),
    _required("day", Integer),
    _required("computed_at", Double),
    _required("overview", LargeBinary),
    info={"cleared_on_restore": True},
)
