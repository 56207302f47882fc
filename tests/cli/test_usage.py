import re


def test_every_command_has_help_with_an_example(tank):
    names = re.findall(r"^  (\w+) ", tank("--help").stdout, re.MULTILINE)
    for name in names:
        assert re.search(rf"Example:\n.*tank {name}\b", tank(name, "--help").stdout)


def test_an_unknown_command_is_bad_usage(tank):
    assert 'no command "frobnicate"' in tank("frobnicate", status=2).stderr
