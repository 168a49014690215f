"""What a plan makes of a range and of workflow files."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboards.bisection.config import BisectSettings
from dashboards.bisection.planning import commits, declared, expressions
from dashboards.bisection.planning.checks import Checks, Setting
from dashboards.bisection.terms import Kind, Target
from ingest.models import Repository
from ingest.parsers.workflow_file import document
from tests.support.building import NAME, ago

TRIGGER = "on:\n  workflow_dispatch:\n    inputs:\n      commit:\n      Test-Suite:\n"
CHECKOUT = "{uses: actions/checkout@v4, with: {ref: '${{ inputs.commit || github.ref }}'}}"
PUBLISH = "jobs: {wheel: {steps: [{run: twine upload dist/*}]}}"


def checked(jobs="", top=TRIGGER, other="", called="", **settings):
    file = document(f"{top}jobs:\n  {jobs or f'test: {{steps: [{CHECKOUT}]}}'}\n")
    target = Target(kind=Kind.JOB, job="test", shown_job="gpu / test" if called else "test", step="Tests")
    others = [("Other", document(other))] if other else []
    own = BisectSettings(**settings)
    return Checks(Setting(NAME, "main", "Nightly", target, own, file, {"here": file}, lambda _: called, others)).run()


def job(condition="", step=CHECKOUT):
    return f'test: {{if: "{condition}", steps: [{step}]}}'


BY_INPUT = {"input": "commit"}
ONLY_MAIN = job("github.ref == 'refs/heads/main'")
GROUP = TRIGGER + "concurrency: ${{ github.workflow }}-${{ github.head_ref || github.ref }}\n"
CALLER = "gpu: {uses: ./.github/workflows/gpu.yml, with: {sha: '${{ inputs.commit }}'}}"
CALLED = (
    "on: {workflow_call: {inputs: {sha: }}}\njobs: {test: {steps: [{uses: actions/checkout@v4, with: {ref: '%s'}}]}}"
)
PLAIN = "{uses: actions/checkout@v4}"
CLONE = f"git clone https://github.com/{NAME}"
INSTALL = "{uses: actions/download-artifact@v4}, {run: pip install dist/*.whl}"


def after(*steps):
    return {"jobs": job(step=", ".join([CHECKOUT, *steps]))}


def built(checkout, build="python -m build", use=INSTALL):
    builder = f"build: {{steps: [{checkout}, {{run: {build}}}, {{uses: actions/upload-artifact@v4}}]}}"
    return {
        "jobs": f"{builder}\n  gate: {{needs: build}}\n  test: {{needs: gate, steps: [{CHECKOUT}, {use}]}}"
    } | BY_INPUT


@pytest.mark.parametrize(
    ("asked", "obstacle", "warning"),
    [
        ({}, "", ""),
        (BY_INPUT, "", ""),
        ({"top": "on: [schedule]\n"}, "no `workflow_dispatch` trigger", ""),
        ({"input": "sha"}, "name the input `sha`", ""),
        ({"top": TRIGGER + "        required: true\n"}, "requires the input `Test-Suite`", ""),
        ({"top": TRIGGER + "        required: true\n", "inputs": {"test_suite": 1}}, "", ""),
        ({"jobs": job("github.event_name == 'schedule'")}, "would be skipped", ""),
        ({"jobs": job("${{ github.event_name == 'schedule' || github.event_name == 'workflow_dispatch' }}")}, "", ""),
        ({"jobs": job("github.repository == 'acme/trainer' && needs.x.outputs.go")}, "", ""),
        ({"jobs": ONLY_MAIN}, "would be skipped", ""),
        ({"jobs": ONLY_MAIN} | BY_INPUT, "", ""),
        ({"jobs": "test: {needs: a}\n  a: {needs: [b]}\n  b: {if: github.event.schedule}"}, "would be skipped", ""),
        (
            {"jobs": f"test: {{needs: b, if: always(), steps: [{CHECKOUT}]}}\n  b: {{if: github.event.schedule}}"},
            "",
            "",
        ),
        (after("{name: Tests, if: github.event_name == 'push'}"), "The step `Tests`", ""),
        ({"jobs": job(step="{uses: actions/checkout@v4, with: {ref: main}}")}, "checks out `main`", ""),
        (after("{uses: actions/checkout@v4, with: {ref: v1, repository: a/b}}"), "", ""),
        ({"jobs": job(step="{uses: actions/checkout@v4}")} | BY_INPUT, "checks out the tip of main", ""),
        (
            {"jobs": job(step="{uses: actions/checkout@v4}, {run: 'git checkout ${{ inputs.commit }}'}")} | BY_INPUT,
            "",
            "taken on trust",
        ),
        ({"jobs": CALLER, "called": CALLED % "${{ inputs.sha }}"} | BY_INPUT, "", ""),
        ({"jobs": CALLER, "called": CALLED % "main"} | BY_INPUT, "checks out `main`", ""),
        (built(PLAIN), "and builds what `test` installs", ""),
        (built(CHECKOUT), "", ""),
        (built(PLAIN, "./make.sh"), "", "what `build` builds from another commit"),
        (built(PLAIN, "docker build .", "{run: docker run x}"), "", "what `build` builds from another commit"),
        (built(PLAIN, "./list_shards.sh", "{uses: actions/download-artifact@v4}"), "", ""),
        ({"jobs": job(step=f"{{run: '{CLONE} && pytest'}}")}, "clones or pulls a branch", ""),
        ({"jobs": job(step="{run: tar xf develop.tar; git pull}")}, "clones or pulls a branch", ""),
        ({"jobs": job(step=f"{{run: '{CLONE}; git checkout $GITHUB_SHA'}}")}, "", "taken on trust"),
        ({"jobs": job(step=f"{{run: '{CLONE}; git checkout $GITHUB_SHA'}}")} | BY_INPUT, "clones or pulls", ""),
        ({"jobs": job(step="{run: pytest /opt/tests}")}, "", "No checkout of this repository"),
        ({"jobs": "other:"}, "", "was not found in the file"),
        (after(f"{{run: '{CLONE}-examples; cd x; git checkout v1; pip install .'}}"), "", ""),
        (after(f"{{run: 'pip install git+https://github.com/{NAME}.git'}}"), "", "fetches this repository by itself"),
        (after("{run: pip install -U trainer}"), "", "a released version"),
        (after("{run: pip install trainer-kernels}"), "", ""),
        (after("{run: git checkout $next}"), "", "moves its checkout"),
        (after("{run: git checkout -- .}"), "", ""),
        (after("{uses: dawidd6/action-download-artifact@v6}, {run: pip install *.whl}"), "", "another run built"),
        ({"jobs": f"test: {{container: acme/trainer-gpu, steps: [{CHECKOUT}]}}"}, "", "runs in the image"),
        ({"jobs": f"test: {{container: acme/trainer, steps: [{CHECKOUT}, {{run: pip install -e .}}]}}"}, "", ""),
        (after("{run: 'aws s3 cp dist/x.whl s3://b/nightly/'}"), "seems to publish", ""),
        (after("{run: 'gsutil -m cp -r logs gs://b/logs'}"), "", "may send an old commit's files"),
        (after("{run: 'aws s3 cp --quiet s3://b/torch.whl .'}"), "", ""),
        (after("{name: Publish traces, run: python x.py}"), "", "the step `Publish traces`"),
        (after("{run: python ci/upload_wheels.py}"), "", "upload_wheels.py"),
        (after("{name: Upload logs, uses: actions/upload-artifact@v4}"), "", ""),
        ({"top": GROUP}, "", ""),
        ({"top": GROUP} | BY_INPUT, "", "concurrency group `Nightly-refs/heads/main`"),
        ({"top": TRIGGER + "concurrency: gpu\n", "other": "concurrency: {group: gpu}"}, "with Other", "group `gpu`"),
        (after("{uses: pypa/gh-action-pypi-publish@v1}"), "seems to publish", ""),
        ({"jobs": job(step="{run: docker push x}"), "allow_publishing": True}, "", "The settings allow that"),
        (after("{run: docker push x, if: github.event_name == 'schedule'}"), "", ""),
        ({"other": f"on: push\n{PUBLISH}"}, "The temporary branch would start Other", "may also start Other"),
        ({"other": f"on: push\n{PUBLISH}"} | BY_INPUT, "", ""),
        ({"other": f"on: {{push: {{tags: ['**']}}}}\n{PUBLISH}"}, "", ""),
        ({"other": f"on: {{push: {{branches: ['*', 'release/**']}}}}\n{PUBLISH}"}, "", ""),
        ({"other": f"on: {{workflow_run: {{workflows: Nightly}}}}\n{PUBLISH}"}, "Each run would start", "also starts"),
    ],
)
def test_what_speaks_against_a_dispatch(asked, obstacle, warning):
    checks = checked(**asked)
    for wanted, cautions in ((obstacle, checks.obstacles), (warning, checks.warnings)):
        said = " ".join(caution.text for caution in cautions)
        assert wanted in said
        assert bool(said) == bool(wanted), said


def test_inputs_are_sent_as_the_workflow_spells_them():
    way = checked(input="Commit", inputs={"test_suite": True}).way
    assert (way.input, way.inputs) == ("commit", {"Test-Suite": "true"})


@given(st.lists(st.sampled_from([*"()!,'*?+[]\\ a.", "&&", "||", "==", "${{", "}}", "format(", "contains(", "true"])))
def test_no_expression_or_filter_raises(parts):
    text = "".join(parts)
    expressions.holds(text, {"a": "x"})
    expressions.filled(text, {"a": "x"})
    declared.takes_branch({"branches": [text]}, "a/b")


def rows(**parents):
    return [{"sha": sha, "parents": [{"sha": each} for each in own]} for sha, own in parents.items()]


def test_a_merge_answers_for_the_suspects_inside_it():
    found = commits.chain_of(rows(x="o", a="g", y="x", m="ay", b="m"), "g", "b")
    commits.weigh(found, [{"sha": "x", "weight": 5, "why": "the test"}, {"sha": "y", "weight": 2}, {"sha": "a"}])
    assert [(each.sha, each.merged, each.weight, each.why) for each in found.commits] == [
        ("a", 0, 1, ""),
        ("m", 2, 7, "the test"),
        ("b", 0, 1, ""),
    ]


def test_a_good_commit_that_came_through_a_merge_begins_the_chain_there():
    found = commits.chain_of(rows(x="o", m="xg", b="m"), "g", "b")
    assert [(each.sha, each.merged) for each in found.commits] == [("m", 1), ("b", 0)]


def test_a_long_range_is_paged_and_a_diverged_one_refused(project, monkeypatch):
    shas = [project.remote.commit(ago(minutes=300 - n), f"Change {n}") for n in range(262)]
    repository = Repository(full_name=NAME)
    assert [each.sha for each in commits.fetch_range(repository, shas[0], shas[260]).commits] == shas[1:261]

    project.remote.commits[-1].parents = [shas[5]]
    with pytest.raises(commits.NoRange, match="force-push"):
        commits.fetch_range(repository, shas[9], shas[261])
    monkeypatch.setattr(commits, "MAX_COMMITS", 100)
    with pytest.raises(commits.NoRange, match="has 260 commits, and may have 100"):
        commits.fetch_range(repository, shas[0], shas[260])
