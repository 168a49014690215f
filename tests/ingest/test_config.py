import pytest

from dashboards.config import POOLS, TIME_ZONE
from ingest import names, settings_file
from ingest.errors import UserError

CLEAN = 'time_zone = "Asia/Shanghai"\n[[pools]]\nmatch = "*a100*"\nname = "Größe"\n'


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("time_zone", "Time-Zone").replace("Asia", "asia").encode(),
    ],
    ids=["bom", "windows", "utf-16", "case"],
)
def test_a_file_as_people_save_it(home, saved):
    (home / "ciwatch.toml").write_bytes(saved)
    assert (TIME_ZONE.get(), POOLS.get()[0].name) == ("Asia/Shanghai", "Größe")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("timezone = 'UTC'", "did you mean 'time_zone'"),
        ("time_zone = UTC", "line 1"),
        ("time_zone = 'Mars'", "use a name such as"),
        ("[[pools]]\nmatch = 'a'\nprize = 1", r"pools\[1\].prize: there is no such setting"),
        ("[[rules.cause]]\npattern = '(?=a)'\ncategory = 'gpu'", "no look-around"),
        ("[[buckets]]\nbucket = 'b'\nkeys = '{nope}/'", "needs one or more of"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * 2**21, "over 1 MB"),
    ],
    ids=range(8),
)
def test_a_mistake_is_named_with_its_cure(configure, text, said):
    configure(text)
    with pytest.raises(UserError, match=said):
        settings_file.check()


def test_a_secret_in_place_of_a_variable_is_refused_and_not_repeated(configure):
    configure("[[channels]]\ntype = 'slack'\nurl_env = 'https://example.com/Zq'")
    with pytest.raises(UserError, match="not the secret itself") as raised:
        settings_file.check()
    assert "Zq" not in str(raised.value)


def test_a_mistake_made_while_running_leaves_the_last_good_file_in_force(configure):
    configure(CLEAN)
    assert TIME_ZONE.get() == "Asia/Shanghai"
    configure("time_zone = ")
    assert TIME_ZONE.get() == "Asia/Shanghai"


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("test (cu121, shard 1)", "test (cu121, shard 2)", True),
        ("test (default, 1, 4, gpu)", "test (default, 3, 4, gpu)", True),
        ("test 1/3", "test 2/3", True),
        ("test (cu121)", "test (cu124)", False),
        ("test (3.11)", "test (3.12)", False),
    ],
)
def test_shards_share_a_variant_and_other_matrix_values_do_not(one, other, same):
    assert (names.family(one) == names.family(other)) == same


def test_accelerators_are_known_by_name():
    assert all(
        map(
            names.names_accelerator,
            ["linux-mi325-1gpu", "group:aws-g4dn-2xlarge", "ernie-8gpu", "gaudi2", "cu121,v100"],
        )
    )
    assert not any(map(names.names_accelerator, ["ubuntu-latest", "ernie-cpu", "self-hosted,x64", "output-check"]))
