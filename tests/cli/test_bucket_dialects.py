"""What Amazon's S3 and its likes document, and SeaweedFS does not do, played by a relay."""

import re
import subprocess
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
    relay.requests.clear()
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


def test_a_service_that_takes_an_etag_only_without_quotes(relay, tank, worker):
    """As Ceph and DigitalOcean's Spaces do."""

    def script(request):
        if tag := request.headers["If-Match"]:
            if tag.startswith('"'):
                return error(412, "PreconditionFailed")
            request.headers.replace_header("If-Match", f'"{tag}"')
        return relay.forward(request)

    made, relay.script = relay.made | stock(tank, ["b"]), script
    relay.remote.run(tank, "push")
    assert digests(relay.remote.json(worker, "fetch")) == made


def test_a_prefix_that_must_be_escaped_is_signed_right(tank, worker, seaweed):
    made, remote = stock(tank, ["a"]), seaweed.remote("team=gpu/a+b c/é:%41")
    remote.run(tank, "push")
    remote.run(tank, "gc")
    assert digests(remote.json(worker, "fetch")) == made


def test_a_signature_for_google_is_the_one_that_curl_makes(tank):
    with Relay(lambda request: Answer(404)) as relay:
        keys = {"AWS_ACCESS_KEY_ID": "GOOGKEY", "AWS_SECRET_ACCESS_KEY": "secret"}
        tank("fetch", "gs://bucket/x", env={"AWS_ENDPOINT_URL_S3": relay.url, **keys}, status=2)
        ours = relay.requests[0]
        command = ["curl", "-s", "--aws-sigv4", "goog:goog:auto:storage", "-u", "GOOGKEY:secret"]
        for name in "X-Goog-Date", "x-goog-content-sha256":
            command += ["-H", f"{name}: {ours.headers[name]}"]
        subprocess.run([*command, relay.url + ours.path], check=True)
    assert relay.requests[-1].headers["Authorization"] == ours.headers["Authorization"]


def test_gc_frees_what_a_first_push_left(relay, tank, seaweed):
    remote = relay.before(seaweed.remote(), seaweed.port)
    relay.script = lambda r: (
        error(507, "QuotaExceeded")
        if r.method == "PUT" and "/refs/" in r.path
        else relay.forward(r)
    )
    assert "QuotaExceeded" in remote.run(tank, "push", status=3).stderr
    remote.run(tank, "gc")
    assert "no tags" in remote.run(tank, "gc", status=2).stderr
    blobs = [r for r in relay.requests if remote.location.split("/")[-1] + "/blobs/" in r.path]
    put, deleted = ({r.path for r in blobs if r.method == method} for method in ("PUT", "DELETE"))
    assert put == deleted and len(put) > 3
