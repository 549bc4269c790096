"""The client against the real binary."""

import asyncio
import os
import time
from importlib.resources import files

import pytest

from lockstep import AsyncClient, Client, UnavailableError
from lockstep.types import Delta, ImportPasswordRequest, OutgoingMessage
from support import ADMIN_KEY, LOSSY_URL, URL, Connect, Receiver, new_secret, refused, unique

PASSWORD = "correct horse battery"


def test_the_package_is_typed() -> None:
    assert files("lockstep").joinpath("py.typed").is_file()


def test_a_lost_reply_spends_one_code_and_counts_one_guess(connect: Connect, pauses: list[float]) -> None:
    client, ann = connect(LOSSY_URL, ADMIN_KEY), unique("ann")
    code = client.tokens.refresh(subject=ann, digits=8)
    with refused("mismatch") as caught:
        client.tokens.verify(subject=ann, value="0")
    assert (caught.value.status, caught.value.attempts_left) == (422, 4)
    assert caught.value.request_id
    assert client.tokens.verify(subject=ann, value=code.value).version == code.version == 1
    with refused("used"):
        client.tokens.verify(subject=ann, value=code.value)
    assert len(pauses) == 4


def test_a_forgotten_await_lets_nobody_in() -> None:
    async def main() -> None:
        async with AsyncClient(URL, ADMIN_KEY) as client:
            call = client.passwords.verify(user_id="nobody", password="a guess")
            with pytest.raises(TypeError, match="await it"):
                bool(call)
            with pytest.raises(AttributeError):
                _ = call.valid  # type: ignore[attr-defined]
            with refused("mismatch"):
                await asyncio.create_task(call)
            cancelled = asyncio.create_task(client.health())
            await asyncio.sleep(0)
            cancelled.cancel()
            with pytest.raises(asyncio.CancelledError):
                await cancelled

    asyncio.run(main())


async def mypy_reports_a_call_that_is_not_awaited(client: AsyncClient) -> None:
    """Never run. `make lint-clients` fails if the comment below stops being needed."""
    client.tokens.verify(subject="ann", value="1")  # type: ignore[unused-coroutine]


def test_no_repr_has_a_secret(client: Client) -> None:
    ann = unique("ann")
    token = client.tokens.refresh(subject=ann, kind="rotating")
    rotated = client.tokens.verify(subject=ann, value=token.value, rotate=True)
    enrolment = client.authenticators.enroll(subject=ann, issuer="Acme")
    client.authenticators.import_(subject=ann, secret="JBSWY3DPEHPK3PXP")
    codes = client.authenticators.new_recovery_codes(subject=ann)
    key = client.keys.create(name=ann, scopes=["tokens"])
    source = client.sources.put(ann, users=[ann])
    terminal = client.terminals.put(ann, users=[ann])
    shown = repr([client, token, rotated, enrolment, codes, key, source, terminal])
    assert rotated.next
    hidden = [token.value, rotated.next.value, enrolment.secret, enrolment.qr_png, *codes.codes]
    for secret in [*hidden, key.key, source.secret, terminal.join_code, ADMIN_KEY]:
        assert secret
        assert secret not in shown


def test_each_user_of_a_batch_has_a_result(admin: Client) -> None:
    user = ImportPasswordRequest(user_id=unique("ann"), hash="sha256:" + "0" * 64)
    results = admin.passwords.import_batch(users=[user, user]).results
    assert [(result.version, result.code) for result in results] == [(1, None), (None, "exists")]
    assert user.hash not in repr(user)


@pytest.mark.parametrize("name", ["", ".", "..", "../keys", "a/check", "a?b", "a#b", "%2e%2e", "\\1"])
def test_a_name_stays_in_its_place(admin: Client, name: str) -> None:
    with refused("invalid_request") as caught:
        admin.targets.get(name)
    assert caught.value.detail.startswith("name must be")


def test_a_delta_that_the_server_signed_is_read_and_sent_back(client: Client, target: Receiver[Delta]) -> None:
    ann, bob, name, secret = unique("ann"), unique("bob"), unique("hook"), new_secret()
    client.targets.put(name, type="webhook", url=target.url, secret=target.secret)
    assert client.targets.check(name).ok
    changed = client.passwords.reset(user_id=ann, new_password=PASSWORD, targets=[name])
    assert client.tasks.wait(changed.task.task_id).status == "COMMITTED"
    [delta] = target.received
    assert (delta.user_id, delta.version) == (ann, 1)
    assert delta.new_hash not in repr(delta)

    def relay(secret: str) -> None:
        client.deltas.send(
            name,
            secret=secret,
            message_id=bob,
            user_id=bob,
            old_hash="",
            new_hash=delta.new_hash,
            operator="hr",
            timestamp=int(time.time()),
        )

    client.sources.put(name, users=[bob], secret=secret)
    with refused("bad_signature"):
        relay(new_secret())
    with refused("invalid_request"):
        relay("whsec_short")
    relay(secret)
    assert client.passwords.verify(user_id=bob, password=PASSWORD).valid


def test_a_failed_task_is_returned_listed_and_retried(client: Client, target: Receiver[Delta]) -> None:
    name = client.targets.put(unique("hook"), type="webhook", url=target.url, secret=target.secret).name
    target.status = 403
    changes = [client.passwords.reset(user_id=unique("ann"), new_password=PASSWORD, targets=[name]) for _ in range(3)]
    failed = [client.tasks.wait(change.task.task_id) for change in changes]
    assert {task.status for task in failed} == {"FAILED"}
    listed = client.tasks.list_all(status="FAILED", open=True, target=name, limit=2)
    assert sorted(task.task_id for task in listed) == sorted(task.task_id for task in failed)

    target.status = 503  # The next attempt is then seconds away.
    client.tasks.retry(failed[0].task_id, if_updated_at=failed[0].updated_at)
    with pytest.raises(TimeoutError, match="is still"):
        client.tasks.wait(failed[0].task_id, timeout=0.05)
    client.targets.delete(name)


def test_a_send_that_is_repeated_with_its_key_goes_out_once(client: Client, mailer: Receiver[OutgoingMessage]) -> None:
    ann, key = unique("ann") + "@example.org", unique("intent")
    client.senders.put("mail", type="webhook", channel="email", url=mailer.url, secret=mailer.secret)
    assert client.senders.check("mail").ok
    sent = client.tokens.send(to=ann.upper(), idempotency_key=key)
    assert client.tokens.send(to=ann.upper(), idempotency_key=key) == sent
    [message] = mailer.received
    assert message.value not in repr(message)
    assert client.tokens.verify(subject=sent.subject, value=message.value).to == ann


def test_an_operators_answers_fit_their_types(admin: Client, target: Receiver[Delta]) -> None:
    ann = unique("ann")
    admin.targets.put(ann, type="webhook", url=target.url, secret=target.secret)
    admin.tasks.wait(admin.passwords.reset(user_id=ann, new_password=PASSWORD).task.task_id)
    assert admin.passwords.edit_targets(user_id=ann, add=(ann,)).targets == [ann]
    assert [entry.action for entry in admin.passwords.status(user_id=ann).history] == ["reset"]
    assert [audit.target for audit in admin.passwords.audit(user_id=ann).targets] == [ann]
    assert [account.user_id for account in admin.accounts.list_all(target=ann)] == [ann]
    assert admin.accounts.status(user_id=ann).state == "active"
    assert not admin.accounts.unlock(kind="password", subject=ann).unlocked
    assert ann in [each.name for each in admin.targets.list().targets]
    admin.terminals.put(ann, users=[ann])
    assert admin.terminals.get(ann) in admin.terminals.list_all(limit=1)
    assert admin.whoami() in admin.keys.list().keys
    assert admin.health().status == "ok"
    with refused("not_found"):
        admin.upstream.get()


def test_a_python_keyword_gains_an_underscore(client: Client) -> None:
    name = unique("smtp")
    assert (
        client.senders.put(name, type="smtp", url="smtp://127.0.0.1:1", from_="a@example.org").from_ == "a@example.org"
    )
    client.senders.delete(name)


def test_an_untrusted_certificate_is_not_retried(connect: Connect, pauses: list[float]) -> None:
    with pytest.raises(UnavailableError, match="CERTIFICATE_VERIFY_FAILED"):
        connect(os.environ["LOCKSTEP_UNTRUSTED_URL"], ADMIN_KEY).health()
    assert not pauses


def test_an_answer_that_trickles_times_out(connect: Connect, pauses: list[float]) -> None:
    with pytest.raises(UnavailableError, match="in time"):
        connect(os.environ["LOCKSTEP_TRICKLING_URL"], ADMIN_KEY, timeout=0.1, attempts=2).health()
    assert len(pauses) == 1


def test_a_wait_ends_at_its_timeout_without_an_answer(connect: Connect, pauses: list[float]) -> None:
    with pytest.raises(TimeoutError, match="is still"):
        connect(os.environ["LOCKSTEP_TRICKLING_URL"], ADMIN_KEY, timeout=3).tasks.wait("t", timeout=0)
    assert not pauses


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_only_other_hosts_are_reached_by_proxy(connect: Connect, monkeypatch: pytest.MonkeyPatch, host: str) -> None:
    monkeypatch.setenv("http_proxy", os.environ["LOCKSTEP_TRICKLING_URL"])
    monkeypatch.setenv("no_proxy", "")
    assert connect(URL.replace("127.0.0.1", host), ADMIN_KEY, timeout=5, attempts=1).health().status == "ok"
    monkeypatch.setenv("http_proxy", URL)
    assert connect("http://lockstep.test", ADMIN_KEY).health().status == "ok"
