"""What Amazon's S3 and its likes document, and SeaweedFS does not do, played by a relay."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest

from support.published import digests, stock
from support.relay import Answer, Relay, forward

ANONYMOUS = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
TIME = "<LastModified>2026-01-01T00:00:00.000Z</LastModified>"


@pytest.fixture
def relay(seaweed, tank):
    """`remote` leads through it, and has had a push of `made`."""
    with Relay(lambda request: forward(request, seaweed.port)) as relay:
        relay.forward, relay.made = relay.script, stock(tank, ["a"])
        relay.remote = relay.before(seaweed.remote(), seaweed.port)
        relay.remote.run(tank, "push")
        yield relay


def error(status, code, message="", headers=None):
    fields = f"<Code>{code}</Code><Message>{message}</Message>"
    return Answer(status, headers or {}, f'<?xml version="1.0"?>\n<Error>{fields}</Error>'.encode())


def listing(inside):
    return f'<ListBucketResult xmlns="urn:s3">{inside}</ListBucketResult>'


def answer_listings_of_tags(relay, pages):
    """`pages` are by marker. In them, @ stands for the prefix."""

    def script(request):
        query = parse_qs(urlsplit(request.path).query)
        if not (prefix := query.get("prefix", [""])[0]).endswith("/refs/"):
            return relay.forward(request)
        page = pages[query.get("marker", [""])[0].removeprefix(prefix)]
        return Answer(body=page.replace("@", prefix).encode())

    relay.script = script


def test_a_prefix_that_a_url_would_change_is_refused(tank, seaweed):
    for prefix in "a//b", "a/../b", "./a":
        assert "prefix cannot" in seaweed.remote(prefix).run(tank, "ls", status=2).stderr


def test_only_what_changes_is_kept_from_caches(relay):
    puts = [request for request in relay.requests if request.method == "PUT"]
    seen = {(re.search("blobs|refs|leases", r.path)[0], r.headers["Cache-Control"]) for r in puts}
    assert seen == {("blobs", None), ("refs", "no-cache"), ("leases", "no-cache")}


def test_a_listing_is_read_in_any_form_of_xml_and_past_an_empty_page(relay, tank):
    more = "<IsTruncated>true</IsTruncated>"
    answer_listings_of_tags(
        relay,
        {
            "": listing(
                f'{more}<Contents><Key>@</Key>{TIME}</Contents><Contents xmlns="">\n{TIME}'
                f"<Key>@&#x61;</Key></Contents><Contents><Key>@b&#233;&amp;</Key>{TIME}</Contents>"
            ),
            "bé&": listing(f"{more}<NextMarker>opaque</NextMarker>"),
            "opaque": listing(f"<Contents><Key><![CDATA[@c]]></Key>{TIME}</Contents>"),
        },
    )
    assert relay.remote.json(tank, "ls")["tags"] == ["a", "c"]


def test_gc_deletes_nothing_on_a_listing_that_is_not_whole(relay, tank):
    for page in [
        "<html>Log in</html>",
        listing("")[:-1],
        listing("<Contents><Key>@latest</Key>"),
        listing(f"<Contents>{TIME}</Contents>"),
        listing("<Contents><Key>@latest</Key><LastModified>now</LastModified></Contents>"),
        listing("<IsTruncated>true</IsTruncated>"),
        listing("<IsTruncated>true</IsTruncated><NextMarker>same</NextMarker>"),
        listing("<a/>" * 1_000_000),
        '<!DOCTYPE a [<!ENTITY b "c">]>' + listing("&b;"),
    ]:
        answer_listings_of_tags(relay, {"": page, "same": page})
        assert "is not whole" in relay.remote.run(tank, "gc", status=3).stderr
    assert not any(r.method == "DELETE" and "/blobs/" in r.path for r in relay.requests)


def test_each_refusal_says_what_to_do(relay, tank):
    elsewhere, here = ({"x-amz-bucket-region": name} for name in ("eu-west-3", "us-east-1"))
    for answer, env, status, message in [
        (error(301, "PermanentRedirect", headers=elsewhere), {}, 3, "set AWS_REGION=eu-west-3"),
        (error(400, "ExpiredToken", "It&apos;s old", here), {}, 3, "(ExpiredToken: It's old)"),
        (error(403, "RequestTimeTooSkewed"), {}, 3, "set this machine's clock"),
        (error(403, "AccessDenied"), {}, 3, "forbidden or absent"),
        (error(403, "AccessDenied"), ANONYMOUS, 3, "AWS_ACCESS_KEY_ID is not set"),
        (error(404, "NoSuchBucket"), {}, 2, "NoSuchBucket"),
    ]:
        relay.script = lambda request, answer=answer: answer
        env = {"AWS_REGION": "us-east-1", **env}
        said = relay.remote.run(tank, "fetch", env=env, status=status).stderr
        assert message in said and "AWS_REGION=us-east-1" not in said
    relay.script = lambda r: Answer(501) if r.headers["If-None-Match"] else relay.forward(r)
    assert "no conditional writes" in relay.remote.run(tank, "push", "--tag", "x", status=3).stderr


def test_a_push_outlasts_the_errors_that_ask_for_another_try(relay, tank, worker):
    made = relay.made | stock(tank, ["b"])
    waiting = {
        "/blobs/": [error(400, "RequestTimeout"), error(409, "OperationAborted")],
        "/refs/": [error(409, "ConditionalRequestConflict"), error(404, "NoSuchKey")],
    }

    def script(request):
        for folder, answers in waiting.items():
            if request.method == "PUT" and folder in request.path and answers:
                return answers.pop()
        return relay.forward(request)

    relay.script = script
    relay.remote.run(tank, "push")
    assert not any(waiting.values()) and digests(relay.remote.json(worker, "fetch")) == made
