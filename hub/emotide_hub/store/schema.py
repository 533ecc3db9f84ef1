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
from emotide_hub.store.columns import counts, key, of_record, required

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_key",
        "uq": "%(table_name)s_%(column_0_N_name)s_unique",
        "ix": "%(table_name)s_by_%(column_0_N_name)s",
        "fk": "%(table_name)s_%(column_0_name)s_link",
    }
)


def _table(name: str, *parts: Any, **options: Any) -> Table:
    return Table(name, metadata, *parts, **options)


# Studies, and who is in them.

fleet = _table(  # one row
    "fleet",
    key("id", String),
    required("epoch", Integer),
    required("public_key", LargeBinary),
    required("signers", JSON),  # the release keys that invites name, in hexadecimal
    required("requires_second_factor", Boolean, server_default=false()),  # of every account
    *counts(Double, "uptime"),  # seconds for which some worker has run, whatever its clock said
)

studies = _table(
    "studies",
    Column("id", Integer, primary_key=True),
    required("name", String, unique=True),
    required("settings", JSON),  # wire.Settings
    required("created_at", Double),
    Column("retention_days", Integer),  # from the end of each participant's part; none means for good
)

consent_texts = _table(  # of each study and language, the last is in force
    "consent_texts",
    Column("id", Integer, primary_key=True),
    required("study", ForeignKey("studies.id"), index=True),
    Column("language", String),  # of a translation
    required("version", String),  # as in `consents`
    required("text", String),
    Column("since", Double),  # unknown for a text from before they were kept
)

translations = _table(
    "translations",
    key("study", ForeignKey("studies.id")),
    key("language", String),  # a BCP 47 tag
    required("file", String),  # the .po file, as the study approved it
    required("catalogue", JSON),  # emotide.language.Catalogue
    required("uploaded_at", Double),
)

participants = _table(
    "participants",
    Column("id", Integer, primary_key=True),
    required("code", String, unique=True),
    required("study", ForeignKey("studies.id"), index=True),
    required("simulated", Boolean, default=False),
    required("created_at", Double),
    Column("ends_at", Double),
    Column("withdrawn_at", Double),
    Column("erasure_requested_at", Double),  # by the wearer
    Column("erased_at", Double),
    Column("utc_offset", Integer),  # minutes, at the latest record
    required("revision", BigInteger, default=0),  # rises whenever the records change
    Column("zone", String),  # IANA name: as a device reported it, or until then the inviter's
    Column("language", String),  # the tag of one of the study's translations
)

# An invite makes the row, and enrolment gives it a key.
devices = _table(
    "devices",
    Column("id", Integer, primary_key=True),
    required("name", String, unique=True),  # random; the end of its topics
    required("participant", ForeignKey("participants.id"), index=True),
    required("invited_at", Double),
    required("invite_expires_at", Double),
    required("invite_hash", LargeBinary),
    Column("replaces", Integer),  # the device that stops once this one enrols
    Column("public_key", LargeBinary),
    Column("enrolled_at", Double),
    required("order", String, default="run"),  # run, stop or erase
    Column("stopped_at", Double),  # later records are refused
    Column("revoked_at", Double),  # all records are refused
    Column("wiped_at", Double),  # the device confirmed that it holds nothing
    Column("twin_at", Double),  # two devices were last seen running as this one
    required("version", BigInteger, default=1),  # of its desired state
    required("seen_version", BigInteger, default=0),
    required("turn", BigInteger, default=0),
    Column("run", String),
    Column("previous_run", String),
    Column("last_contact", Double),
    Column("unsent", Integer),  # once it is wiped, the records that were lost
    Column("health", LargeBinary),  # wire.Health; see devices.health
    Column("due_at", Double, index=True),  # when its broker logins next need a look, and it a nudge
    Column("stop_version", BigInteger),  # the first version that told it to stop, once a later one exists
    info={"outlives_erasure": True},  # or an offline device could never be told to erase
)

refusals = _table(
    "refusals",
    key("device", Integer),  # 0 where the sender is unknown
    key("reason", String),  # see docs/protocol.md
    required("count", BigInteger),
    required("last_at", Double),
)

instruments = _table(  # never changed or deleted, so that answers keep their meaning
    "instruments", key("version", String), required("definition", JSON)
)

schedules = _table(  # each questionnaire of a study, for each span of time in which it was asked alike
    "schedules",
    Column("id", Integer, primary_key=True),
    required("study", ForeignKey("studies.id"), index=True),
    required("name", String),
    required("instrument", ForeignKey("instruments.version")),
    required("schedule", JSON),
    Column("high_from", Double),
    required("since", Double),
    Column("until", Double),
)


# What devices record, and its sums.


def _records(name: str, *columns: Column[Any]) -> Table:
    return _table(name, *of_record(), *columns)


estimates = _records(
    "estimates",
    required("end", Double),
    required("speech_ms", Integer),
    required("probabilities", String),  # a JSON object, class to probability
    Column("label", String),
    Column("doubt", String),
    required("noise_db", Integer),
    required("verified", Boolean),
    required("model", String),
    required("round", Integer),
    Column("weights", String),  # a JSON object, class to weight; null means 1 for the label
    *counts(Integer, "error"),  # in wire.UNIT
)
reports = _records(
    "reports", required("label", String), required("source", String), Column("estimate", String)
)
prompts = _records(
    "prompts",
    required("random", Boolean),
    required("outcome", String),
    Column("estimate", String),
    Column("guess", String),  # null if the speech was somebody else's
    Column("answer", String),  # null if the wearer undid it
    Column("report", String),
)
ATTRIBUTED = ("wearer_ms", "others_ms", "set_aside_ms")  # of speech; see wire.Coverage
coverage = _records(
    "coverage",
    required("end", Double),
    required("state", String),
    Column("reason", String),
    *counts(BigInteger, *ATTRIBUTED),
)
bridges = _records(
    "bridges",
    required("from_model", String),
    required("from_round", Integer),
    required("model", String),
    required("round", Integer),
    required("before", JSON),
    required("after", JSON),
)
measures = _records(
    "measures",
    required("turns", Integer),
    required("speech_ms", Integer),
    required("noise_db", Integer),
    required("method", String),
    *(required(name, Double) for name in MEASURES),
)
answers = _records(  # see wire.Answers
    "answers",
    required("name", String),
    required("instrument", String),
    required("day", Integer),
    required("study_day", Integer),
    required("choices", String),  # a JSON array
    Column("high_from", Double),
    Column("score", Double),  # null if incomplete
    required("high", Boolean),
)
consents = _records("consents", required("version", String))
withdrawals = _records("withdrawals", required("erase", Boolean))
tombstones = _records("tombstones", required("target", String))


def _sums(name: str, *columns: Column[Any]) -> Table:
    return _table(name, key("participant", Integer), *columns, sqlite_with_rowid=False)


def _speech() -> list[Column[Any]]:
    return [
        key("utc_offset", Integer),
        key("device", Integer),
        key("model", String),
        key("round", Integer),
        key("label", String),  # empty where the model abstained
        key("verified", Boolean),
        key("certain", Boolean),
        required("estimates", Integer),
        required("speech_ms", BigInteger),
        required("noise_db", BigInteger),  # a sum: divide by estimates
        *counts(BigInteger, "weighed", "error_ms"),  # those with weights, and their error times their speech
        *counts(BigInteger, "weight_ms"),  # this class's weight times speech, over estimates of any label
    ]


def _listening() -> list[Column[Any]]:
    return [
        key("utc_offset", Integer),
        key("state", String),
        key("certain", Boolean),
        required("duration_ms", BigInteger),
        *counts(BigInteger, *ATTRIBUTED),
    ]


speech_hours = _sums("speech_hours", key("day", Integer), key("hour", Integer), *_speech())
speech_days = _sums("speech_days", key("day", Integer), *_speech())
coverage_hours = _sums("coverage_hours", key("day", Integer), key("hour", Integer), *_listening())
coverage_days = _sums("coverage_days", key("day", Integer), *_listening())
measure_days = _sums(
    "measure_days",
    key("day", Integer),
    key("device", Integer),
    key("method", String),
    key("certain", Boolean),
    # The noise, and each measure in thousandths, are sums of the hours' values times their speech.
    *counts(BigInteger, "turns", "speech_ms", "noise_db", *MEASURES),
)

# Releases. Bundles lie in the database, so that every worker and every backup has them.

releases = _table(
    "releases",
    key("number", Integer),
    required("signed", LargeBinary),  # wire.Signed
    Column("model", String),  # null for the one that came with the agent
    Column("spaces", String),  # of its features and its voice vectors
    required("published_at", Double),
    required("everyone", Boolean, default=False),  # devices that enrol later too
    required("patience", Double),  # seconds until a device that has gone silent has failed
    Column("halted", String),  # why
    Column("rolls_back", Integer),
    Column("repeats", Integer),  # the release whose bundle this one gives again, under a higher number
)

release_studies = _table(  # whose devices get the release, those that enrol later too
    "release_studies",
    key("release", ForeignKey("releases.number")),
    key("study", ForeignKey("studies.id")),
)

release_targets = _table(
    "release_targets",
    key("device", Integer),
    key("release", ForeignKey("releases.number")),
    required("participant", Integer),
    required("state", String, default="waiting", index=True),
    Column("reason", String),
    required("reports", Integer, default=0),  # see wire.Outcome
    required("old_right", Integer, default=0),
    required("new_right", Integer, default=0),
    required("excused", Boolean, default=False),  # the operator went on, knowing of its failure
)

release_chunks = _table(
    "release_chunks",
    Column("digest", LargeBinary, primary_key=True),  # of the whole part
    key("position", Integer),  # counted in chunks
    required("data", LargeBinary),
)

release_rotations = _table(
    "release_rotations",
    Column("id", Integer, primary_key=True),
    required("signed", LargeBinary),  # wire.Signed
)

contributions = _table(
    "contributions",
    key("device", Integer),
    required("participant", Integer),
    required("body", LargeBinary),  # wire.Contribution
    required("received_at", Double),
    info={
        "in_no_backup": True
    },  # which would outlast a change of mind; after a restore, devices send it again
)

# The people who use the hub, and what they add to it.

accounts = _table(
    "accounts",
    Column("id", Integer, primary_key=True),
    required("name", String, unique=True),
    required("role", String),  # see accounts.ROLES
    Column("password_hash", String),  # none until its owner has chosen one
    required("disabled", Boolean, default=False),
    required("created_at", Double),
    Column("email", String),
    required("wants_digest", Boolean, server_default=true()),
    Column("digest_at", Double),  # when a worker last took on their digest
)

analyst_studies = _table(
    "analyst_studies",
    key("account", ForeignKey("accounts.id")),
    key("study", ForeignKey("studies.id")),
    info={"cleared_on_restore": True},  # one may have been taken away since the backup
)

second_factors = _table(
    "second_factors",
    key("account", ForeignKey("accounts.id")),
    required("secret", LargeBinary),  # of TOTP, sealed with the hub's key
    required("last_step", BigInteger),  # no code of this time step or an earlier one works again
    info={"cleared_on_restore": True},  # the phone may have been lost since the backup
)

recovery_codes = _table(  # the unused ones
    "recovery_codes",
    key("account", ForeignKey("accounts.id")),
    key("digest", LargeBinary),
    info={"cleared_on_restore": True},
)

assignments = _table(
    "assignments",
    Column("account", ForeignKey("accounts.id"), primary_key=True),
    Column("participant", ForeignKey("participants.id"), primary_key=True, index=True),
    info={"outlives_erasure": True},  # so that a clinician sees what became of a participant
)

# In sessions and tokens, no account means the operator, who has the hub's data folder.
sessions = _table(
    "sessions",
    Column("digest", LargeBinary, primary_key=True),
    Column("account", ForeignKey("accounts.id"), index=True),
    Column("leads_to", String),  # set in a one-use link, which is not a session until it is opened
    required("expires_at", Double),
    required("proved", Boolean, server_default=false()),  # with the account's second factor
    info={"cleared_on_restore": True},
)

tokens = _table(
    "tokens",
    Column("id", Integer, primary_key=True),
    required("digest", LargeBinary, unique=True),
    Column("account", ForeignKey("accounts.id"), index=True),
    required("name", String),
    required("created_at", Double),
    required("writes", Boolean, server_default=false()),
    info={"cleared_on_restore": True},
    sqlite_autoincrement=True,  # or a form from before a deletion could name a later row
)

sign_in_attempts = _table(
    "sign_in_attempts",
    Column("id", Integer, primary_key=True),
    required("name", String),
    required("address", String),
    required("at", Double, index=True),
)

audit = _table(
    "audit",
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    required("at", Double),
    required("actor", String, index=True),
    required("address", String),
    required("action", String),
    required("subject", String, index=True),  # a participant's code, a study or an account
    required("request", String),
    required("status", Integer),  # of HTTP
    Column("people", String, index=True),  # whom it showed or changed: a code, or a key of audit_groups
    info={"outlives_erasure": True},
)

# The participants of audit entries that have several. Entries with the same ones share a key.
audit_groups = _table("audit_groups", key("code", String), key("key", String), sqlite_with_rowid=False)

notes = _table(
    "notes",
    Column("id", Integer, primary_key=True),
    required("participant", ForeignKey("participants.id"), index=True),
    required("day", Integer),
    required("text", String),
    required("author", String),
    required("written_at", Double),
    sqlite_autoincrement=True,
)

# From outside: a score has a day, and an attribute has text.
outcomes = _table(
    "outcomes",
    Column("id", Integer, primary_key=True),
    required("participant", ForeignKey("participants.id")),
    required("name", String),
    Column("day", Integer),
    required("event", String),  # REDCap's, with its repeat; or empty
    Column("score", Double),
    Column("text", String),
    Index(None, "participant", "name", "day"),
)

acknowledgements = _table(
    "acknowledgements",
    Column("participant", ForeignKey("participants.id"), primary_key=True),
    Column("kind", String, primary_key=True),  # see detection.Flag
    key("raised", Integer),
    required("author", String),
    required("at", Double),
)

retention_warnings = _table(
    "retention_warnings",
    key("participant", ForeignKey("participants.id")),
    required("terms", String),  # what it rests on; other terms need a new warning
    required("uptime", Double),  # the fleet's, when it began
    info={"cleared_on_restore": True},
)

alerts_told = _table(  # in an account's digests
    "alerts_told",
    key("participant", ForeignKey("participants.id")),
    key("account", ForeignKey("accounts.id")),
    key("key", String),
)

# A cache of each participant's line in the caseload, flags included.
overviews = _table(
    "overviews",
    key("participant", ForeignKey("participants.id")),
    required("format", Integer),
    required("revision", BigInteger),
    required("day", Integer),
    required("computed_at", Double),
    required("overview", LargeBinary),
    info={"cleared_on_restore": True},
)
