import time

from emotide_hub.enrolment import participants
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from emotide_hub.sync import ingest
from tests.docs.manual import examples
from tests.fleet import rows


def test_the_minimal_host_uploads_a_report(tmp_path):
    (code,) = examples("docs/protocol.md", "python")
    exec(code, host := {})
    with Hub.open(tmp_path) as hub:
        code, before = participants.invite(hub, "P001").code, time.time()
        stored = host["report_sadness"](code, lambda *message: ingest.handle(hub, [message])[0][1])
        (report,) = rows(hub, schema.reports)
    assert ([report.id], report.label, report.certain) == (stored, "sadness", True)
    assert before - 1 < report.start < 2 * time.time() - before + 1
