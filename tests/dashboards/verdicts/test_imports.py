import subprocess
import sys
from importlib.metadata import packages_distributions

import pytest

from dashboards.verdicts.differences.imports import packages_named_in

SITE = "/opt/venv/lib/python3.11/site-packages"


@pytest.mark.parametrize(
    ("module", "package"),
    [
        ("_pytest.fixtures", "pytest"),
        ("PIL.Image", "pillow"),
        ("yaml", "pyyaml"),
        ("cv2", "opencv-python-headless"),
        ("sklearn.utils", "scikit-learn"),
        ("google.protobuf.descriptor", "protobuf"),
        ("dateutil", "python-dateutil"),
        ("ruamel.yaml", "ruamel-yaml"),
        ("azure.storage.blob", "azure-storage-blob"),
        ("cupy", "cupy-cuda12x"),
        ("onnxruntime", "onnxruntime-gpu"),
        ("psycopg2", "psycopg2-binary"),
        ("torch_npu", "torch-npu"),
        ("zmq", "pyzmq"),
    ],
)
def test_a_module_is_tied_to_its_package(module, package):
    installed = {package, "certifi", "google-auth", "azure-core"}
    frame = f'  File "{SITE}/{module.replace(".", "/")}/core.py", line 3, in f'
    for text in (f"ImportError: cannot import name 'x' from '{module}'", frame, frame.replace("/", "\\")):
        assert packages_named_in(text, installed) == {package}


@pytest.mark.parametrize("module", ["_pytest", "yaml", "dateutil", "xdist", "jwt", "django"])
def test_the_tie_is_the_one_that_pip_recorded(module):
    recorded = {
        name: {each.lower().replace("_", "-") for each in owners} for name, owners in packages_distributions().items()
    }
    installed = set().union(*recorded.values())
    assert packages_named_in(f"No module named '{module}'", installed) == recorded[module]


@pytest.mark.parametrize(
    "text",
    ["ValueError: no device 'cuda'", "No module named 'test'", f"{SITE}/arrow/api.py:3: in f", "the yaml is bad"],
)
def test_a_likeness_accuses_nobody(text):
    assert packages_named_in(text, {"cuda-python", "pytest", "pyarrow", "arrow", "pyyaml"}) <= {"arrow"}


def test_pytest_is_not_accused_for_calling_a_test(tmp_path):
    (tmp_path / "test_it.py").write_text("import yaml\ndef test_it():\n    yaml.safe_load('[')\n")
    arguments = [sys.executable, "-m", "pytest", "--tb=native", "-p", "no:django", "-p", "no:cacheprovider"]
    output = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=False).stdout

    assert "_pytest" in output
    assert packages_named_in(output, {"pytest", "pluggy", "pyyaml"}) == {"pyyaml"}
