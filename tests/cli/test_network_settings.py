"""Proxies, certificates and Amazon's profiles, as a company's machines have them."""

import re
import shutil
import subprocess

import pytest

from support.published import digests, stock
from support.relay import Answer, Relay
from support.servers import ACCESS_KEY, SECRET_KEY, Remote

CERTIFICATES = ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR"]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_that_wants_a_login(tank, scheme):
    with Relay(lambda request: Answer(407, {"Proxy-Authenticate": "Basic"})) as proxy:
        env = {f"{scheme}_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""}
        said = tank("fetch", f"{scheme}://127.0.0.1:{proxy.port}/x", env=env, status=3).stderr
    assert "the proxy wants a login" in said and len(proxy.requests) == 1


def test_each_usual_variable_names_the_certificates(tank, worker, nginx, tmp_path):
    folder, remote = nginx.remote()
    made = stock(tank, ["a"])
    tank("push", folder)
    none = dict.fromkeys(CERTIFICATES, "")
    said = remote.run(worker, "ls", env=none, status=3).stderr
    assert "self-signed" in said and "SSL_CERT_FILE" in said

    (tmp_path / "hashed").mkdir()
    shutil.copy(nginx.cert, tmp_path / "hashed")
    subprocess.run(["openssl", "rehash", tmp_path / "hashed"], check=True)
    for variable in CERTIFICATES:
        value = tmp_path / "hashed" if variable.endswith("DIR") else nginx.cert
        assert digests(remote.json(worker, "ls", env=none | {variable: str(value)})) == made


@pytest.fixture
def profiles(seaweed, tmp_path):
    """A remote that only the files in ~/.aws lead to. They are saved as on Windows."""
    endpoint = f"endpoint_url = http://127.0.0.1:{seaweed.port}"
    keys = f"aws_access_key_id={ACCESS_KEY}\n  AWS_Secret_Access_Key = {SECRET_KEY}  "
    files = {
        "config": f"""[default]\nregion = eu-west-3\n{endpoint}\ns3 =\n  endpoint_url = nowhere\n
[profile 'my ci']\n# region = not/one\n{endpoint}\n
[profile wrong]\n{endpoint}\n
[profile role]\nrole_arn = arn:aws:iam::1:role/ci\n{keys}\n
[profile sso]\nsso_session = work\nregion = eu-west-3\n""",
        "credentials": f"""[default]\n{keys}\n[my ci]\n{keys}\n
[wrong]\naws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = other""",
    }
    (tmp_path / ".aws").mkdir()
    for name, text in files.items():
        (tmp_path / ".aws" / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    plain = seaweed.remote()
    others = "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_REGION", "AWS_DEFAULT_REGION"
    unset = dict.fromkeys([*plain.env, *others], "")
    return Remote(plain.location, env=unset | {"HOME": str(tmp_path)})


def test_a_named_profile_gives_the_keys_and_the_endpoint(tank, profiles):
    made = stock(tank, ["a"])
    profiles.run(tank, "push", env={"AWS_PROFILE": "default"})
    assert digests(profiles.json(tank, "ls", env={"AWS_PROFILE": "my ci"})) == made
    said = profiles.run(tank, "ls", env={"AWS_PROFILE": "wrong"}, status=3).stderr
    assert "SignatureDoesNotMatch" in said


def refused(tank, profiles, env):
    """How a request to a bucket that refuses all was signed, and what tank said."""
    with Relay(lambda request: Answer(403)) as bucket:
        said = profiles.run(tank, "ls", env=env | {"AWS_ENDPOINT_URL": bucket.url}, status=3).stderr
    return bucket.requests[0].headers["Authorization"], said


@pytest.mark.parametrize("name", ["", "default", "sso", "absent"])
def test_keys_in_variables_take_nothing_from_a_profile(tank, profiles, name):
    keys = {"AWS_ACCESS_KEY_ID": "MINE", "AWS_SECRET_ACCESS_KEY": "secret"}
    signature, _ = refused(tank, profiles, keys | {"AWS_PROFILE": name})
    assert re.search(r"Credential=MINE/\d+/us-east-1/", signature)


@pytest.mark.parametrize("name", ["", "role", "sso", "absent"])
def test_without_a_named_profile_that_has_keys_requests_are_anonymous(tank, profiles, name):
    signature, said = refused(tank, profiles, {"AWS_PROFILE": name})
    assert signature is None
    assert (f'the profile "{name}" holds no keys' if name else "AWS_PROFILE=default") in said
