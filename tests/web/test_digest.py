"""Digests, through a real SMTP server."""

import io
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from sqlalchemy import func

from emotide.errors import HubError
from emotide.protocol import wire
from emotide.questionnaires.mood import DAILY_MOOD, MOOD
from emotide_cli.main import main
from emotide_hub import server
from emotide_hub.backup.archive import back_up
from emotide_hub.backup.restore import restore
from emotide_hub.duties import digest, retention, rounds
from emotide_hub.enrolment import participants
from emotide_hub.questionnaires import plans
from emotide_hub.staff import accounts
from emotide_hub.store import schema
from emotide_hub.store.config import Config
from emotide_hub.store.hub import Hub
from tests.fleet import Device, store
from tests.needs import eventually
from tests.web import post
from tests.web.lives import enrol
from tests.web.site import DAY, PASSWORD, TODAY, Clock, Site, text_of


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return post.certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def inbox(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with post.serving("smtp", certificate) as opened:
        yield opened


def use(hub, url):
    hub.config = hub.config.changed(
        smtp=url, mail_from="hub@example.org", public_url="https://hub.example.org"
    )
    hub.config.save(hub.data)


def reader(site, name, *codes, **options):
    visitor = site.clinician(name, *codes, **options)
    assert visitor.submit("/account/digest", email=f"{name}@example.org", wanted="on").status_code == 303
    return visitor


def high_score(hub, code="P001", score=4):
    with hub.write() as connection:
        plans.save(connection, 1, DAILY_MOOD, hub.now())
    answers = wire.Answers(DAILY_MOOD.name, MOOD.version, TODAY, 1, (score,), DAILY_MOOD.high_from)
    store(hub, code, [(hub.now(), answers)])


def flag(site):
    enrol(site.hub, "P001", [0.1] * 30 + [0.4] * 8, per_day=100, spread=0.1)
    site.admin.get("/participants/P001")


def silence(site):
    Device(site.hub).enrol()
    with site.hub.write() as connection:
        connection.execute(
            schema.devices.update().filter_by(participant=2).values(last_contact=site.hub.now() - DAY)
        )


def request(site):
    device = Device(site.hub).enrol()
    device.send(device.record(site.hub.now(), wire.Withdrawal(erase=True)))


def expiry(site):
    participants.invite(site.hub, "P001", ends_at=site.hub.now())
    retention.set_period(site.hub, 1, 10)


def next_day(hub):
    """On which every device that was heard yesterday is heard again."""
    last = func.coalesce(schema.devices.c.last_contact, schema.devices.c.enrolled_at)
    with hub.write() as connection:
        heard = schema.devices.update().where(last > hub.now() - DAY)
        hub.now.time += DAY
        connection.execute(heard.values(last_contact=hub.now()))
    digest.send_due(hub)


@pytest.mark.parametrize(
    ("cause", "title"),
    [
        (flag, "Sadness up"),
        (silence, "Silent device"),
        (lambda site: high_score(site.hub), "High score"),
        (request, "Asked for erasure"),
        (expiry, "To be erased"),
    ],
)
def test_each_alert_is_told_once_to_those_who_may_see_it_and_the_message_gives_nothing_away(
    site, inbox, cause, title
):
    use(site.hub, inbox.url)
    high_score(site.hub, "P002", score=3)
    cause(site)
    own, other = reader(site, "own", "P001"), reader(site, "other", "P002")
    reader(site, "boss", role="administrator")
    reader(site, "analyst", role="analyst")
    reader(site, "quiet", "P001").submit("/account/digest", email="quiet@example.org")
    reader(site, "gone", "P001")
    accounts.disable(site.hub, "gone")
    assert f"{title} " in own.read("/alerts") and "No alerts" in other.read("/alerts")
    digest.send_due(site.hub)
    for message in inbox.messages:
        assert "https://hub.example.org/alerts" in message.get_content()
        assert not any(
            word in str(message).lower() for word in ("p001", "default", "sad", "score", "mood", "silent")
        )
        assert ("retention period" in message.get_content()) == (cause is expiry)
    assert inbox.take() == ["own", "boss"]
    next_day(site.hub)
    assert inbox.take() == []
    participants.erase(site.hub, "P001")
    assert site.all(schema.alerts_told) == [] and "No alerts" in site.signed_in(None).read("/alerts")


def test_what_comes_after_a_digest_waits_for_the_next_day(site, inbox):
    use(site.hub, inbox.url)
    reader(site, "boss", role="administrator")
    for expected in (["boss"], []):
        high_score(site.hub)
        digest.send_due(site.hub)
        assert inbox.take() == expected
    next_day(site.hub)
    assert inbox.take() == ["boss"]


def test_a_retention_warning_is_repeated_in_its_last_week(site, inbox):
    use(site.hub, inbox.url)
    reader(site, "boss", role="administrator")
    expiry(site)
    for days, expected in ((0, ["boss"]), (23, []), (24, ["boss"]), (25, [])):
        with site.hub.write() as connection:
            connection.execute(schema.fleet.update().values(uptime=days * DAY))
        next_day(site.hub)
        assert inbox.take() == expected


def test_workers_that_all_find_it_due_send_it_once(any_site, inbox, monkeypatch):
    hub, together, connect = any_site.hub, Barrier(4), digest._connected
    use(hub, inbox.url)
    high_score(hub)
    reader(any_site, "boss", role="administrator")
    monkeypatch.setattr(digest, "_connected", lambda hub: (together.wait(60), connect(hub))[1])

    def work(_):
        with Hub.open(hub.data, now=hub.now) as own:
            digest.send_due(own)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert inbox.take() == ["boss"]


def test_a_refusal_is_shown_holds_up_nobody_else_and_is_tried_again_after_a_rest(site, inbox):
    use(site.hub, inbox.url)
    high_score(site.hub)
    for name in ("first", "second"):
        reader(site, name, "P001")
    inbox.refused["first@example.org"] = "450 mailbox busy"
    worker = rounds.Rounds(site.hub, pages=False, monotonic=(passed := Clock()))
    site.app.state.mail_problem = lambda: worker.mail_problem
    worker.go()
    assert "Digests are not getting out" in site.admin.read("/") and "mailbox busy" in worker.mail_problem
    inbox.refused.clear()
    worker.go()
    assert inbox.take() == ["second"]
    passed.time += rounds.MAIL_REST
    worker.go()
    assert (inbox.take(), worker.mail_problem) == (["first"], None)


def test_a_message_whose_fate_is_unknown_is_not_repeated_that_day(site, inbox):
    use(site.hub, inbox.url)
    high_score(site.hub)
    reader(site, "own", "P001")
    inbox.hangs_up = True
    with pytest.raises(HubError):
        digest.send_due(site.hub)
    inbox.hangs_up = False
    digest.send_due(site.hub)
    assert inbox.take() == ["own"]
    next_day(site.hub)
    assert inbox.take() == ["own"]


@pytest.mark.parametrize("scheme", ["smtp", "smtps", "smtp+plain"])
def test_nothing_is_sent_without_trusted_tls_and_the_right_login_unless_asked(
    site, certificate, monkeypatch, scheme
):
    high_score(site.hub)
    own = reader(site, "own", "P001")
    with post.serving(scheme, certificate) as inbox:

        def refusal(url):
            use(site.hub, url)
            with pytest.raises(HubError):
                digest.send_due(site.hub)
            return text_of(own.submit("/account/digest/trial"), 400)

        if scheme == "smtp+plain":
            assert "STARTTLS" in refusal(inbox.url.replace("+plain", ""))
        else:
            assert "certificate verify failed" in refusal(inbox.url)
            monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
            said = refusal(inbox.url.replace("word", "wrong"))
            assert "535" in said and "ss-wrong" not in said
        assert inbox.take() == []
        use(site.hub, inbox.url)
        digest.send_due(site.hub)
        own.submit("/account/digest/trial")
        assert inbox.take() == ["own", "own"]


def test_a_restored_copy_sends_nothing(site, inbox, tmp_path, capsys):
    use(site.hub, inbox.url)
    high_score(site.hub)
    back_up(site.hub, tmp_path / "backup.zip")
    restore(tmp_path / "backup.zip", tmp_path / "copy")
    assert Config.load(tmp_path / "copy").smtp is None
    assert main(["hub", "init", "--data", str(tmp_path / "copy"), "--smtp", inbox.url, "--mail-from", "a@b"])
    assert "restored copy" in capsys.readouterr().err
    with Hub.open(tmp_path / "copy", now=site.hub.now) as copy:
        use(copy, inbox.url)  # as by editing its file
        own = reader(Site(copy), "own", "P001")
        digest.send_due(copy)
        assert "sends no email" in text_of(own.submit("/account/digest/trial"), 400)
    assert inbox.take() == []


@pytest.mark.parametrize(
    "text", ["nobody", "a@b, c@d", "a@b\r\nBcc: c@d", "Ann <a@b>", "é@b", "a" * 300 + "@b"]
)
def test_only_one_plain_address_is_taken(site, text):
    own = reader(site, "own")
    assert "not one email address" in text_of(own.submit("/account/digest", email=text, wanted="on"), 400)
    assert site.all(schema.accounts)[0].email == "own@example.org"


def test_the_operator_names_a_server_and_a_serving_hub_sends_by_itself(tmp_path, inbox, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO(PASSWORD))
    monkeypatch.setattr(rounds, "PERIOD", 0.1)
    init, sender = ["hub", "init", "--data", str(tmp_path), "--smtp"], ["--mail-from", "hub@example.org"]
    for wrong in (
        "smtp+plain://u:s3cret@mail.invalid",
        "mail.invalid",
        "smtp://u:s3cret/x@h",
        "smtp://u:s3cret@h:x",
    ):
        assert main([*init, wrong, *sender])
    assert main([*init, inbox.url]) and not (tmp_path / "hub.json").exists()
    assert not main([*init, inbox.url, *sender])
    assert not any(secret in "".join(capsys.readouterr()) for secret in ("s3cret", "ss-word"))
    assert (tmp_path / "hub.json").stat().st_mode & 0o077 == 0
    Config.load(tmp_path).changed(broker_port=0).save(tmp_path)
    with server.running(tmp_path, pages=False) as running:
        digest.subscribe(running.hub, 1, "admin@example.org", wanted=True)
        high_score(running.hub)
        eventually(lambda: inbox.messages)
    assert inbox.take() == ["admin"]
    assert not main([*init, "off"]) and Config.load(tmp_path).smtp is None
